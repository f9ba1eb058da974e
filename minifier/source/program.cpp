#include "minifier/source/program.hpp"

#include "harness/verdict/classify.hpp"

namespace fxr {

ConfinedProgram::ConfinedProgram(ProgramRun real_run, bool asks_for_cuda_graphs, Task& its_task)
    : real(std::move(real_run)),
      cuda_graphs(asks_for_cuda_graphs),
      task(its_task),
      invocation((require_rerun(real), invocation_of(real))),
      parser(task.installation.python(), invocation.roots, task.installation.pool()),
      source{.text = starting_text(invocation, real, parser),
             .has_variables = !private_variables(real).empty()},
      lines_before(code_lines(source.text)),
      jobs(tree(), real, parser, task.installation),
      subject(parser, jobs, task.rules, task.installation),
      is_replay(!real.test.empty()) {
  // A core is free now. Other failures are often reduced as graphs, which have their own standby.
  if (is_from_compiler(real.verdict) && !is_from_inductor(real.verdict)) jobs.expect_fresh_run();
}

double ConfinedProgram::limit() const { return limit_for_rerun(real, task.rules); }

double limit_for_rerun(const ProgramRun& real, const Rules& rules) {
  // The user's limit is for one step, and the program has been seen to take all of this.
  const double seen = std::max(real.seconds(), rules.clock.seconds());
  return rules.time_limit + (real.verdict.outcome == Outcome::Timeout ? 0 : 2 * seen);
}

}  // namespace fxr
