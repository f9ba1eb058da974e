#include "minifier/steps/symptom.hpp"

#include <fmt/format.h>

#include "minifier/source/blame.hpp"
#include "minifier/source/diagnose.hpp"
#include "minifier/source/reduce.hpp"
#include "minifier/steps/step.hpp"
#include "minifier/symptoms/listing.hpp"
#include "minifier/symptoms/search.hpp"

namespace fxr {
namespace {

/// What TORCH_LOGS=graph_breaks says of it, which is where users take a --match from.
Verdict as_logged(const Occurrence& one) {
  const Frame& last = one.stack.back();
  return {.message = one.message,
          .frames = one.stack,
          .log = fmt::format("Graph break in user code at {}:{}\nGraph Break Reason: {}", last.file,
                             last.line, one.message)};
}

/// Makes the occurrence the program's failure. Throws Unavailable if the program does not have it.
void diagnose(const Occurrence& wanted, ConfinedProgram& program) {
  const Symptom& symptom = *find_symptom(wanted.symptom);
  program.jobs.sought = {wanted.symptom, wanted.reason,
                         std::min(wanted.count, symptom.telling_count)};
  const Verdict& seen = program.real.verdict = program.run({});
  if (seen.outcome == Outcome::Pass && symptom.has_stage)
    throw Unavailable("run again, its compile is not slow enough to be told from noise");
  if (!seen.answer.contains("symptom"))
    throw Unavailable(seen.failed() ? "confined, it gives " + seen.summary()
                                    : "it does not have the symptom when it runs confined");
  if (find_own_error(program)) throw Unavailable("it fails uncompiled");
  find_stage_and_cure(program);
  const Backend* backend = program.criteria().backend;
  const Json last = backend == nullptr || !symptom.has_stage
                        ? seen.answer
                        : program.run(request_with(cheaper_backend(*backend))).answer;
  program.jobs.check = symptom.check(last.value("symptom", seen.answer.at("symptom")));
  if (!symptom.has_stage) program.stage.clear();
  const Frame place = wanted.place();
  program.guilty_line = fmt::format("{}:{}: {}", place.file, place.line, place.code);
}

/// The saved call, if that has the symptom and can be lifted, and otherwise the whole program.
std::unique_ptr<ConfinedProgram> program_with(const Occurrence& wanted, const StepInput& in) {
  Workspace& workspace = in.task.installation.workspace();
  const SourceTree tree(in.real.snapshots, workspace);
  for (const Replay& replay : replays_of({wanted.snapshot}, false, in.real.snapshots)) {
    try {
      auto call = std::make_unique<ConfinedProgram>(
          as_a_run(program_of(replay, tree), replay, in.real.run, {}, workspace), false, in.task);
      call->is_replay = true;
      diagnose(wanted, *call);
      return call;
    } catch (const Unavailable& cause) {
      if (in.input.verbose) say(fmt::format("not from the saved call, since {}", cause.what()));
    }
  }
  auto whole = std::make_unique<ConfinedProgram>(in.real.run, false, in.task);
  diagnose(wanted, *whole);
  return whole;
}

const Occurrence& wanted_by(const StepInput& in) {
  const Settings& settings = in.task.settings;
  return *wanted_occurrence(in.real, in.input.symptom, Filter(settings.match, settings.check_str));
}

}  // namespace

const Occurrence* wanted_occurrence(const Observed& real, const std::string& symptom,
                                    const Filter& filter) {
  if (symptom.empty() && filter.is_empty()) return nullptr;
  const Occurrence* best = nullptr;
  const auto rank = [](const Occurrence& one) {
    return std::pair(is_telling(one), path_in_torch(one.stack.back().file).empty());
  };
  for (const Occurrence& one : real.occurrences) {
    if (one.symptom == (symptom.empty() ? kGraphBreaks.name : symptom) &&
        filter.accepts(as_logged(one)) && (best == nullptr || rank(one) > rank(*best)))
      best = &one;
  }
  return best;
}

void list_symptoms(const Observed& real, const MinifyInput& input, const fs::path& folder,
                   Result& result) {
  constexpr std::size_t kMostListed = 8;
  if (const Symptom* asked = find_symptom(input.symptom);
      asked != nullptr &&
      std::ranges::count(real.occurrences, asked->name, &Occurrence::symptom) == 0)
    result.notes.push_back(fmt::format("It has had no {}.", asked->noun));
  result.fields["symptoms"] = encode(real.occurrences);
  if (real.occurrences.empty()) return;
  auto text = "Compiling gains less than it could. By the processor time of their compiles:\n" +
              listed(real.occurrences, kMostListed) + "\nFor a repro and a tested patch:";
  const auto source =
      input.command.empty() ? shell_quote(input.file) : "-- " + shell_join(input.command);
  // fxreduce.minify writes its call to a folder inside this one, and takes that away again.
  const bool is_from_python = !input.command.empty() &&
                              fs::path(input.command.back()).parent_path().parent_path() == folder;
  for (const Symptom& symptom : symptoms()) {
    if (std::ranges::count(real.occurrences, symptom.name, &Occurrence::symptom) == 0) continue;
    text += is_from_python ? fmt::format("\n  flags=[\"--for\", \"{}\"]", symptom.name)
                           : fmt::format("\n  fxreduce minify --for {} -o {} {}", symptom.name,
                                         shell_quote(folder.native()), source);
  }
  result.notes.push_back(std::move(text));
}

/// Makes a symptom the program's failure, and reduces its source.
StepResult reduce_symptom(const StepInput& in) {
  const Occurrence& wanted = wanted_by(in);
  // The filter has chosen the occurrence, and may be for a line that a repro does not have.
  in.task.rules.filter = {};
  Result result = minify_source(*program_with(wanted, in));
  result.snapshot = wanted.snapshot;
  result.fields["symptoms"] = encode(in.real.occurrences);
  return of_reduction(std::move(result));
}

StepResult look_for_fixes(const StepInput& in) {
  const auto last = std::ranges::max(in.real.occurrences, {}, &Occurrence::call).call;
  return {plan::Noted{},
          find_fixes({wanted_by(in), in.real.run, in.real.snapshots, last}, in.task)};
}

}  // namespace fxr
