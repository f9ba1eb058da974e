#include "minifier/report/result.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {

Json encode(const Result& result) {
  const Standing& standing = result.standing;
  Json json = encode(standing.verdict);
  Json others = Json::array();
  for (const auto& [folder, verdict] : result.other_failures)
    others.push_back({{"folder", folder}, {"signature", verdict.signature}});
  Json backends = Json::object();
  for (const auto& [name, verdict] : result.diagnosis.by_backend)
    backends[name] = to_string(verdict.outcome);
  const auto& part = result.diagnosis.part;
  const Workaround& found = result.workaround;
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
               {"inductor_part",
                part ? (part->group.empty() ? part->kind : part->group) + ": " + part->name : ""},
               {"inductor_file", part ? part->file : ""},
               {"backends", std::move(backends)},
               {"sanitizer", result.diagnosis.sanitizer},
               {"users_line", result.users_line},
               {"rank", to_integer(result.rank) ? Json(*to_integer(result.rank)) : Json()},
               {"workaround", found.patch.empty() ? Json() : Json(found.patch)},
               {"workaround_summary", found.patch.empty() ? found.why_none : found.what},
               {"workaround_cost", found.cost},
               {"workarounds_tried", found.tried},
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
