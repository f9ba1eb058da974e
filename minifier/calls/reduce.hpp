#pragma once

#include "harness/cudagraph/scenario.hpp"
#include "minifier/engine/script_judge.hpp"
#include "minifier/report/task.hpp"

namespace fxr {

/// Reduces the scenario while it has its most telling finding. With none, no repro is written.
Result minify_scenario(const Scenario& scenario, Task& task);

/// Reduces a program's calls while their script fails as the program did. `explain`
/// diagnoses the repro that the task has saved.
Result minify_calls(const Scenario& scenario, ScriptJudge& judge, Task& task,
                    const std::function<void()>& explain);

}  // namespace fxr
