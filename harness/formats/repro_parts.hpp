#pragma once

#include "harness/formats/helpers.hpp"
#include "harness/formats/repro.hpp"

/// What the plain and the full form of a repro.py share.
namespace fxr {

std::string call_source(const Node& node);
std::string function_source(const Graph& graph, const std::string& name);
std::vector<Input> inputs_of(const Graph& graph, bool constants);
std::string argument_names(const Graph& graph);
/// Constants are globals, so those of different sub-graphs get different names.
std::vector<Input> gather_constants(Graph& graph);
/// Limits, guard pages, modes and process groups.
std::vector<std::string> setup_statements(const Context& context, const ReproNotes& notes,
                                          Helpers& helpers);

/// Statements that fail unless `call` raises.
std::vector<std::string> expecting_an_error(const std::string& call);

}  // namespace fxr
