#include "minifier/steps/real_run.hpp"

#include <fmt/format.h>

#include "harness/process/cooperation.hpp"
#include "harness/trial/record.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/source/program.hpp"
#include "minifier/steps/head_start.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

CommandExit read_graphs(Observed& observed, bool allow_code, const MinifyInput& input, Task& task) {
  const std::set<std::string> none;
  observed.snapshots = read_snapshots(observed.bundle, observed.graphs.warnings);
  return read_bundle(observed.bundle,
                     {.store = task.installation.store(), .allow_code = allow_code},
                     observed.graphs, input.takes_all ? &none : nullptr);
}

void find_failed_calls(Observed& observed, const Task& task) {
  observed.failed_calls = failed_calls(observed.run, observed.snapshots,
                                       read_activity(observed.bundle), task.rules.filter);
}

std::string ends_otherwise(const Verdict& verdict) {
  return "it does not end in the same way when it is run again, confined: it " +
         (verdict.outcome == Outcome::Pass ? "passes" : "gives " + verdict.summary());
}

/// A program mostly leaves a core idle.
Captured capture_and_get_ready(const MinifyInput& input, const CaptureOptions& options,
                               Task& task) {
  Installation& installation = task.installation;
  const Task::Quiet quiet(task);
  std::optional<Flow> getting_ready;
  if (installation.width() > 1 && task.settings.reduce)
    getting_ready.emplace([&] { start_workers_for(input.command, input.cwd, installation); });
  return capture_into(options, task.folder, installation.workspace(), [&] { task.begin(); });
}

Observed run_now(const MinifyInput& input, const fs::path& bundle, Task& task) {
  const Settings& settings = task.settings;
  CaptureOptions options{
      .command = {input.command, input.cwd}, .bundle = bundle, .timeout = settings.timeout};
  if (settings.compares()) options.tolerance = settings.tolerance.value_or(Accuracy{}.tolerance);
  std::optional<Confiner> confiner;
  if (input.is_replay) options.tolerance = settings.tolerance.value_or(Accuracy{}.tolerance);
  if (input.already_raised.empty() && !input.is_replay) {
    say("running your program, to see how it ends; its own output follows");
  } else {
    options.command = confined_command(input, confiner.emplace(task.installation, true), task);
  }
  const bool had_bundle = is_bundle(bundle);
  const Captured captured = capture_and_get_ready(input, options, task);
  Observed observed{captured.run, bundle};
  if (took_place(captured)) {
    read_graphs(observed, true, input, task);
    if (const auto variables = launchers_variables(captured.run); !variables.empty())
      task.folder.write_private(kVariablesName, dump_json(variables));
  } else if (!had_bundle) {
    remove_bundle(bundle);
  }
  const auto graphs = "; " + plural(observed.graphs.entries.size(), "graph") + " captured";
  say(fmt::format("the program {}{}",
                  captured.run.interrupted ? "was interrupted" : captured.exit.describe(),
                  input.takes_all ? "" : graphs));
  for (const auto& warning : observed.graphs.warnings) warn(warning);
  check_interrupt();
  return observed;
}

Observed stored_run(const MinifyInput& input, const fs::path& bundle, Task& task) {
  Observed observed{.run = {}, .bundle = bundle};
  const auto run = decode_program_run(read_graphs(observed, true, input, task).program);
  if (!run) throw InputError(bundle / "bundle.json", "its ending is damaged; run without --resume");
  observed.run = *run;
  if (const auto file = task.folder.path() / kVariablesName; task.folder.holds(kVariablesName))
    observed.run.env = parse_json(read_file(file), file).get<Environment>();
  observed.run.env.merge(own_environment());
  return observed;
}

Observed run_in_bundle(const MinifyInput& input, Task& task) {
  const fs::path bundle = input.file;
  Observed observed{.run = {}, .bundle = fs::absolute(bundle)};
  const auto stored =
      decode_program_run(read_graphs(observed, task.settings.allow_code, input, task).program);
  observed.run = stored ? *stored : recorded_run(bundle, task.installation.timeout());
  observed.run.is_record = observed.run.launched = true;
  observed.run.env.merge(own_environment());
  for (const auto& warning : observed.graphs.warnings) warn(warning);
  if (observed.graphs.entries.empty() && observed.snapshots.empty() && !input.takes_all)
    throw InputError(bundle, observed.graphs.warnings.empty()
                                 ? "nothing has been compiled by the processes that record here"
                                 : "nothing in it can be read; " + observed.graphs.warnings.back());
  // What a bundle says is no reason to run a file that has come with it.
  fs::path& python = observed.run.python;
  if (!python.empty() && (lies_in(python, bundle) || !is_own_bundle(bundle))) python.clear();
  return observed;
}

}  // namespace

bool holds_a_run(const MinifyInput& input, const Settings& settings) {
  const fs::path bundle = input.file;
  if (!is_bundle(bundle)) return false;
  std::vector<std::string> warnings;
  const Snapshots snapshots = read_snapshots(bundle, warnings);
  if (input.symptom.empty() && !is_record(bundle) &&
      std::ranges::none_of(
          snapshots, [](const Snapshot& snapshot) { return snapshot.error || snapshot.is_test; }))
    return false;
  if (settings.allow_code || is_own_bundle(bundle)) return true;
  const std::string why =
      "this user has not recorded it on this machine, and its snapshots are code. If you trust it, "
      "pass --allow-code";
  if (!has_graphs(bundle)) throw InputError(bundle, why);
  warn(fmt::format("{}: only its graphs are used, since {}", bundle.native(), why));
  return false;
}

bool took_place(const Captured& captured) {
  return !captured.exit.failed() || captured.run.compiled;
}

Captured capture_into(CaptureOptions options, const OutputFolder& folder, Workspace& workspace,
                      const std::function<void()>& make_way) {
  require_room_for_bundle(options.bundle);
  // In the same folder, since a bundle can be too large to copy or for the temporary folder.
  const auto bundle = std::exchange(options.bundle, folder.path() / ".fxreduce-capture");
  try {
    Captured captured = capture(options, workspace);
    if (took_place(captured)) make_way();
    if (took_place(captured) || !is_bundle(bundle)) move_bundle(options.bundle, bundle);
    remove_bundle(options.bundle);
    return captured;
  } catch (...) {
    remove_bundle(options.bundle);
    throw;
  }
}

Command confined_command(const MinifyInput& input, const Confiner& confiner, Task& task) {
  if (input.command.empty()) throw Unavailable("only a record of it is at hand");
  return {.words = input.command,
          .cwd = input.cwd,
          .log = task.installation.workspace().new_folder("program") / "log",
          .confiner = &confiner};
}

Observed make_real_run(const MinifyInput& input, Task& task) {
  start_plain_worker(task.installation);
  const auto bundle = task.folder.path() / "bundle";
  const bool is_stored =
      task.resumes() && is_capture_of(bundle, input.command, task.settings.timeout);
  Observed observed = input.command.empty() ? run_in_bundle(input, task)
                      : is_stored           ? stored_run(input, bundle, task)
                                            : run_now(input, bundle, task);
  task.rules.search_began = task.rules.clock.seconds();
  if (task.installation.follow_python(observed.run.python)) start_plain_worker(task.installation);
  Verdict& verdict = observed.run.verdict;
  if (!input.already_raised.empty() && verdict.exception != input.already_raised)
    verdict = {.outcome = Outcome::Unsupported, .message = ends_otherwise(verdict)};
  find_failed_calls(observed, task);
  observed.tests = read_failed_tests(observed.bundle, observed.run);
  observed.occurrences = read_occurrences(observed.bundle);
  std::erase_if(observed.occurrences,
                [](const Occurrence& one) { return find_symptom(one.symptom) == nullptr; });
  // A launcher may have chosen the GPUs.
  constexpr const char* kGpus = "CUDA_VISIBLE_DEVICES";
  if (observed.run.env.contains(kGpus) && !observed.run.is_record)
    setenv(kGpus, observed.run.env.at(kGpus).c_str(), 1);
  return observed;
}

Observed observe_again(const MinifyInput& input, const ProgramRun& real, std::int64_t call,
                       std::optional<double> tolerance, Task& task) {
  Workspace& workspace = task.installation.workspace();
  const Confiner confiner(task.installation, real.cuda);
  CaptureOptions options{.command = confined_command(input, confiner, task),
                         .bundle = workspace.new_folder("bundle"),
                         .timeout = task.settings.timeout,
                         .call = call,
                         .tolerance = tolerance};
  // Each call is made several times over where it is compared.
  options.command.limit = limit_for_rerun(real, task.rules) + (tolerance ? 4 : 1) * real.seconds();
  Observed observed{capture(options, workspace).run, options.bundle};
  const Verdict& verdict = observed.run.verdict;
  if (real.verdict.failed() ? !same_failure(real.verdict, verdict, Match::Cause)
                            : verdict.outcome != Outcome::Pass)
    throw Unavailable(ends_otherwise(verdict));
  read_graphs(observed, true, {}, task);
  find_failed_calls(observed, task);
  return observed;
}

}  // namespace fxr
