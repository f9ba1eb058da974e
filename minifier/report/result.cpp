#include "minifier/report/result.hpp"

#include "harness/verdict/classify.hpp"

namespace fxr {

Json encode(const Result& result) {
  const Standing& standing = result.standing;
  Json json = encode(standing.verdict);
  Json others = Json::array();
  for (const auto& [folder, verdict] : result.other_failures)
    others.push_back({{"folder", folder}, {"signature", verdict.signature}});
  json.update({{"subject", result.subject},
               {"ops_before", nullptr},
               {"ops_after", nullptr},
               {"lines", result.reduced ? Json(result.lines) : Json()},
               {"trials", result.trials},
               {"seconds", result.seconds},
               {"verified", standing.verified},
               {"seconds_to_verified",
                standing.seconds_to_verified ? Json(*standing.seconds_to_verified) : Json()},
               {"complete", standing.complete},
               {"after", nullptr},
               {"stage", result.stage},
               {"step", result.step ? Json(*result.step) : Json()},
               {"inductor_part", result.inductor_part},
               {"guard_memory", false},
               {"unsupported_code", false},
               {"failure_rate", standing.rate ? Json(standing.rate->value()) : Json()},
               {"passes", standing.variants},
               {"notes", result.notes},
               {"other_failures", std::move(others)}});
  json.update(result.fields);
  return json;
}

}  // namespace fxr
