#include "minifier/result.hpp"

#include "harness/trial/classify.hpp"

namespace fxr {

Json encode(const Result& result) {
  Json json = encode(result.verdict);
  Json others = Json::array();
  for (const auto& [folder, verdict] : result.other_failures)
    others.push_back({{"folder", folder}, {"signature", verdict.signature}});
  json.update({{"ops_before", result.ops_before},
               {"ops_after", result.program.graph.ops()},
               {"trials", result.trials},
               {"seconds", result.seconds},
               {"verified", result.verified},
               {"seconds_to_verified",
                result.seconds_to_verified ? Json(*result.seconds_to_verified) : Json()},
               {"complete", result.complete},
               {"after", result.program.context.level == Level::Aten ? "aot" : "dynamo"},
               {"stage", result.stage},
               {"inductor_part", result.inductor_part},
               {"guard_memory", result.program.context.guard_memory},
               {"failure_rate", result.rate ? Json(result.rate->value()) : Json()},
               {"passes", result.variants},
               {"notes", result.notes},
               {"other_failures", std::move(others)}});
  return json;
}

}  // namespace fxr
