#include "minifier/report/result.hpp"

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {

void add_to(Result& result, const Result& addition) {
  result.notes.insert(result.notes.end(), addition.notes.begin(), addition.notes.end());
  result.remarks.insert(result.remarks.end(), addition.remarks.begin(), addition.remarks.end());
  result.fields.update(addition.fields);
  if (addition.step) result.step = addition.step;
  if (!addition.users_line.empty()) result.users_line = addition.users_line;
  if (!addition.rank.empty()) result.rank = addition.rank;
  if (!addition.workaround.patch.empty() || !addition.workaround.why_none.empty())
    result.workaround = addition.workaround;
  result.other_failures.insert(result.other_failures.end(), addition.other_failures.begin(),
                               addition.other_failures.end());
  if (addition.stale_reads.empty()) return;
  result.stale_reads = addition.stale_reads;
  // No stage is at fault for an error that the program's own stale read has earned.
  if (is_stale_read(result.progress.verdict)) result.stage.clear();
}

Json encode(const Result& result) {
  const Progress& progress = result.progress;
  Json json = encode(progress.verdict);
  Json others = Json::array();
  for (const auto& [folder, verdict] : result.other_failures)
    others.push_back({{"folder", folder}, {"signature", verdict.signature}});
  Json steps = Json::array();
  for (const auto& [step, why, outcome, detail, seconds] : result.steps)
    steps.push_back({{"step", step},
                     {"why", why},
                     {"outcome", outcome},
                     {"detail", detail},
                     {"seconds", seconds}});
  Json backends = Json::object();
  for (const auto& [name, verdict] : result.diagnosis.by_backend)
    backends[name] = to_string(verdict.outcome);
  const auto& part = result.diagnosis.part;
  const Workaround& found = result.workaround;
  Json tests = Json::array();
  if (found.tested_on_call) tests.push_back("snapshot");
  if (found.tested_in_program) tests.push_back("program");
  json.update({{"subject", result.subject},
               {"ops_before", nullptr},
               {"ops_after", nullptr},
               {"lines", result.reduced ? Json(result.lines) : Json()},
               {"trials", result.trials},
               {"seconds", result.seconds},
               {"verified", progress.verified},
               {"seconds_making_safe", progress.seconds_making_safe},
               {"seconds_to_verified",
                progress.seconds_to_verified ? Json(*progress.seconds_to_verified) : Json()},
               {"repro", result.reduced ? Json(result.place() / "repro.py") : Json()},
               {"safe_to_post", result.reduced && progress.is_public},
               {"kept", result.reduced ? worth_telling(progress.kept) : std::vector<std::string>{}},
               {"complete", progress.complete},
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
               {"workaround_tests", tests},
               {"workaround_ops_compiled", found.ops_compiled ? Json(*found.ops_compiled) : Json()},
               {"workaround_ops", found.ops ? Json(*found.ops) : Json()},
               {"workarounds_tried", found.tried},
               {"guard_memory", false},
               {"unsupported_code", false},
               {"failure_rate", progress.rate ? Json(progress.rate->value()) : Json()},
               {"passes", progress.variants},
               {"notes", result.notes},
               {"steps", std::move(steps)},
               {"other_failures", std::move(others)}});
  json.update(result.fields);
  // A scenario's report has notes of its own, which come first.
  for (const auto& note : result.notes) add_once(json["notes"], Json(note));
  return json;
}

}  // namespace fxr
