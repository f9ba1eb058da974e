#pragma once

#include "harness/cudagraph/scenario.hpp"
#include "minifier/engine/subject.hpp"

/// A proposal may be a scenario that cannot run.
namespace fxr {

/// In the order that they are tried.
std::vector<Pass<Scenario>> scenario_passes();

/// The scenario without some of its steps, or with fewer repeats.
Proposals<Scenario> propose_steps(const Failing<Scenario>& best);
/// A graph without some of its outputs.
Proposals<Scenario> propose_fewer_outputs(const Failing<Scenario>& best);
/// A graph with inputs in place of some of its ops, for ever fewer. It needs the scenario's values.
Proposals<Scenario> propose_cuts(const Failing<Scenario>& best);
/// An op replaced by one of its operands.
Proposals<Scenario> propose_operands(const Failing<Scenario>& best);

using ScenarioEdit = std::function<void(Scenario&)>;
/// A proposal for each edit, after which all that is no longer used goes too.
Proposals<Scenario> applying(const std::vector<ScenarioEdit>& edits, const Scenario& scenario);

/// Calls `visit` on each step, nested ones included.
void each_step(std::vector<Step>& steps, const std::function<void(Step&)>& visit);
/// What `node` of a graph gave in the program; null if that is not known.
const Likeness* value_of(const std::string& graph, const std::string& node,
                         const Scenario& scenario);
/// Adds an input that is new at every call, and returns its name.
std::string add_input(const Likeness& like, Scenario& scenario);
/// An input to take the place of `out`, which `step` defines.
std::string stand_in_for(const Step& step, const std::string& out, Scenario& scenario);

}  // namespace fxr
