#pragma once

#include "harness/process/cooperation.hpp"
#include "minifier/plan/plan.hpp"
#include "minifier/steps/real_run.hpp"

/// Work that begins before it is known to be needed. None of it changes a result.
namespace fxr {

/// Starts the worker that programs and their graphs share. It is confined if that can be done.
void start_plain_worker(Installation& installation);

/// Starts the workers that `command` will probably need once it has failed. Throws what a
/// reduction of its source would.
void start_workers_for(const std::vector<std::string>& command, const fs::path& cwd,
                       Installation& installation);

/// On spare cores, tries the program's graphs while it is being diagnosed. That only fills the
/// journal.
class GraphsAhead {
 public:
  GraphsAhead(const Observed& real, const plan::ProgramFacts& facts, const plan::Request& request,
              Task& task)
      : real_(real), facts_(facts), request_(request), task_(task) {}

  /// Begins that work, waits for it or gives it up, as suits the step that comes next.
  void before(plan::Step step, std::vector<plan::Attempt> history);

 private:
  const Observed& real_;
  const plan::ProgramFacts& facts_;
  const plan::Request& request_;
  Task& task_;
  std::optional<Flow> flow_;
};

}  // namespace fxr
