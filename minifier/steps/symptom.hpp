#pragma once

#include "minifier/steps/real_run.hpp"

namespace fxr {

/// The costliest occurrence of `symptom`. With none asked for, it is a graph break that the filter
/// names. Null if the run has no such one.
const Occurrence* wanted_occurrence(const Observed& real, const std::string& symptom,
                                    const Filter& filter);

/// Adds the list of a run's symptoms to a result, with the command that takes each kind on.
void list_symptoms(const Observed& real, const MinifyInput& input, const fs::path& folder,
                   Result& result);

}  // namespace fxr
