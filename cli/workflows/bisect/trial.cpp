#include "cli/workflows/bisect/trial.hpp"

#include "cli/workflows/suite/run_case.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"
#include "harness/cudagraph/scenario.hpp"
#include "harness/formats/read.hpp"
#include "harness/trial/program_run.hpp"
#include "harness/trial/watching.hpp"
#include "harness/verdict/classify.hpp"
#include "minifier/graph/culprit.hpp"

namespace fxr {
namespace {

std::optional<Case> case_named_by(const fs::path& input) {
  const auto file = is_file(input / "case.yaml") ? input / "case.yaml" : input;
  if (input.empty() || !is_scenario_file(file)) return std::nullopt;
  Case read = read_case(file, "");
  if (read.kind == Case::Kind::Scenario || read.check)
    throw InputError(file, "bisect takes a graph or a program that fails, not a CUDA graph check");
  return read;
}

struct JobAndRun {
  FinishedJob ended;
  ProgramRun end;
};

JobAndRun run_to_its_end(Launch launch, Installation& installation) {
  const auto endings = installation.workspace().new_folder("endings");
  launch.env["FXREDUCE_ENDING"] = endings;
  launch.env = watching(launch.env);
  FinishedJob ended = installation.pool().run({.launch = std::move(launch),
                                               .timeout = installation.timeout(),
                                               .memory = installation.memory_limit()});
  ProgramRun end = read_program_run(endings, ended);
  return {std::move(ended), std::move(end)};
}

/// Switching Dynamo off stops neither an export nor the ops that compile themselves.
bool failed_in_spite_of_switch(const ProgramRun& end) {
  return is_from_compiler(end.verdict) ||
         passes_through(end.verdict.frames, {"export/", "_inductor/"}) ||
         (end.verdict.outcome == Outcome::Exception && end.compiled);
}

}  // namespace

BisectInput::BisectInput(const std::string& file, std::size_t graph,
                         const std::vector<std::string>& command, const Flags& flags,
                         Workspace& workspace)
    : case_(case_named_by(file)),
      settings_(case_ ? merge_settings(flags, case_->config, case_->settings)
                      : merge_settings(flags)),
      store_(workspace.new_folder("store")) {
  if (!command.empty()) {
    if (!fs::path(command[0]).filename().native().starts_with("python") || command.size() < 2)
      throw InputError(
          "the command must start with python, which each interpreter replaces, as in: python "
          "app.py, or python -m pytest");
    arguments_.assign(command.begin() + 1, command.end());
    if (settings_.python.empty()) settings_.python = command[0];
  } else if (case_ && case_->kind == Case::Kind::Program) {
    arguments_ = case_->program;
  } else {
    const std::string path = case_ ? case_->input.string() : file;
    graphs_ = read_input(
        path,
        {.store = store_, .save_dir = settings_.save_dir, .allow_code = settings_.allow_code});
    keep_only_graph(graph, path, *graphs_);
    for (const auto& warning : graphs_->warnings) warn(warning);
  }
}

std::vector<std::string> BisectInput::known_signatures() const {
  std::vector<std::string> all;
  if (!case_) return all;
  for (const auto& entry : case_->expect) {
    if (entry.outcome != "invalid")
      all.insert(all.end(), entry.signatures.begin(), entry.signatures.end());
  }
  return all;
}

bool BisectInput::suits(const std::string& torch) const {
  return !case_ || in_range(torch, case_->needs_torch);
}

Verdict BisectInput::run_graph(Installation& installation) const {
  return find_culprit(*graphs_,
                      {.settings = installation.settings(), .runner = installation, .quiet = true})
      .state.verdict;
}

Verdict BisectInput::run_program(Installation& installation) const {
  Launch launch{.command = arguments_};
  launch.command.insert(launch.command.begin(), installation.python());
  launch.cwd = case_ ? fs::absolute(case_->file).parent_path() : fs::current_path();
  // A `python` that the program starts must have the same torch.
  const auto bin = fs::path(installation.python()).parent_path();
  if (is_file(bin.parent_path() / "pyvenv.cfg"))
    launch.env["PATH"] = bin.string() + ":" + environment("PATH");

  const auto [ended, end] = run_to_its_end(launch, installation);
  // A case's signatures are those that the suite gives.
  Verdict verdict = case_ ? classify_program(ended) : end.verdict;
  if (!verdict.failed()) {
    if (!end.compiled) throw Unavailable("the program ends without compiling anything");
    return verdict;
  }
  if (end.compiled) {
    launch.env["TORCHDYNAMO_DISABLE"] = "1";
    const ProgramRun uncompiled = run_to_its_end(launch, installation).end;
    if (!uncompiled.verdict.failed() || failed_in_spite_of_switch(uncompiled)) return verdict;
    verdict = uncompiled.verdict;
  } else if (is_from_compiler(end.verdict)) {
    return verdict;
  }
  verdict.outcome = Outcome::Invalid;
  return verdict;
}

BisectInput::Tried BisectInput::try_on(const std::string& python, const std::string& torch,
                                       bool repeat_failure) const try {
  Settings settings = settings_;
  settings.python = python;
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  if (case_) check_needs(*case_, torch, installation);
  const auto run = [&] { return graphs_ ? run_graph(installation) : run_program(installation); };
  Tried tried{run()};
  for (auto left = settings.retries; left > 0 && !tried.flaky; --left) {
    const Outcome outcome = tried.verdict.outcome;
    if (outcome != Outcome::Pass &&
        !(repeat_failure && tried.verdict.failed() && outcome != Outcome::Timeout))
      break;
    Verdict again = run();
    tried.flaky = (outcome == Outcome::Pass) != (again.outcome == Outcome::Pass);
    if (outcome == Outcome::Pass) tried.verdict = std::move(again);
  }
  return tried;
} catch (const Interrupted&) {
  throw;
} catch (const Error& error) {
  return {{.outcome = Outcome::Unsupported, .message = error.what()}};
}

}  // namespace fxr
