#include "minifier/steps/head_start.hpp"

#include "harness/base/text.hpp"
#include "minifier/graph/reduce.hpp"
#include "minifier/steps/step.hpp"

namespace fxr {
namespace {

/// An empty program if the command does not name a script.
TreePtr likely_program(const ProgramRun& run, Installation& installation) {
  auto unknown = std::make_shared<Tree>();
  if (!fs::path(run.argv[0]).filename().string().starts_with("python")) return unknown;
  const Invocation invocation = invocation_of(run);
  // Reading a pipe would take the script away from the program.
  if (!is_file(invocation.file)) return unknown;
  Parser parser(installation.python(), invocation.roots, installation.pool());
  return parser.parse(starting_text(invocation, run, parser));
}

}  // namespace

void start_plain_worker(Installation& installation) {
  try {
    installation.share_worker(Confiner(installation, false).parent());
  } catch (const Unavailable&) {  // NOLINT(bugprone-empty-catch): a step that needs it says why.
  }
  installation.start_worker({});
}

void start_workers_for(const std::vector<std::string>& command, const fs::path& cwd,
                       Installation& installation) {
  if (has_gpu_driver()) installation.expect_trials(any_gpu_graph());
  // The guess is that the command is Python itself, and that it uses a GPU if there is one.
  const ProgramRun run{
      .argv = command, .cwd = cwd.empty() ? fs::current_path() : cwd, .env = own_environment()};
  const TreePtr program = likely_program(run, installation);
  Parser parser(installation.python(), {}, installation.pool());
  ProgramJobs jobs(program, run, parser, installation);
  jobs.expect({program->text}, true);
  // What is lifted out of a library no longer imports it.
  if (installation.has_spare_cores()) jobs.expect({}, false);
}

void GraphsAhead::before(plan::Step step, std::vector<plan::Attempt> history) {
  if (flow_ && step == plan::Step::WrongGraph) flow_->wait();
  flow_.reset();
  if (step != plan::Step::Diagnose || !task_.installation.has_spare_cores()) return;
  history.push_back({step, plan::Diagnosed{std::string(default_backend().stage)}});
  if (plan::next_step(facts_, request_, history).step != plan::Step::WrongGraph) return;
  flow_.emplace([this] {
    try_graphs_ahead(real_.graphs, wanted_by(plan::Step::WrongGraph, real_, nullptr), task_);
  });
}

}  // namespace fxr
