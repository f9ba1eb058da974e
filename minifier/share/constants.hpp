#pragma once

#include "harness/graph/graph.hpp"
#include "minifier/share/plain.hpp"

/// The texts and numbers of the user's that stand in a graph.
namespace fxr {

std::optional<PrivatePart> private_part_in(const Arg& arg);
/// Each once: those in the arguments of its ops, and its inputs that are numbers.
PrivateParts private_constants(const Graph& graph);

/// Makes a text or a number plain. `turn` and `attempt` choose among plain_numbers_for() it.
void make_plain(Arg& constant, std::size_t turn, std::size_t attempt);

/// Ways to make the graph's constants plain: all at once, and then each.
std::vector<std::function<void(Graph&)>> plain_constant_edits(const Graph& graph);

}  // namespace fxr
