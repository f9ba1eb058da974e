#pragma once

#include "minifier/graph/culprit.hpp"

/// What a program's failure says about its graphs.
namespace fxr {

/// False for an exception that came out of no graph, such as one of Dynamo's.
bool may_be_in_a_graph(const Verdict& failure, const Loaded& graphs);

/// Which failures of a graph could be that one. Behind a check of the program's own, that is any
/// wrong result, and only a cure can tell more.
Suspicion suspicion_of(const Verdict& failure);

}  // namespace fxr
