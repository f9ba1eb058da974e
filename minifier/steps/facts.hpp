#pragma once

#include "minifier/plan/plan.hpp"
#include "minifier/steps/real_run.hpp"

/// Puts a run and the user's flags in the plan's terms.
namespace fxr {

plan::ProgramFacts facts_of(const Observed& real, const MinifyInput& input, const Filter& filter);
plan::Request request_of(const MinifyInput& input, const Task& task);

}  // namespace fxr
