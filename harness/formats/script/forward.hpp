#pragma once

#include "harness/formats/script/tensors.hpp"

namespace fxr {

/// What a function's body can see besides its own variables, by the name it is written with.
struct Surroundings {
  Variables constants;                        ///< `self._tensor_constant0`, `c0`
  std::map<std::string, std::string> bodies;  ///< `self.true_graph_0` to the sub-graph's name
  std::map<std::string, Node> layers{};       ///< `self.linear` to the call of a Layer
};

/// Reads the function whose `def` line is `all[header]`. The graph's inputs are its parameters,
/// as yet with no values, followed by the constants that it uses.
Graph read_function(Lines all, std::size_t header, const Surroundings& surroundings,
                    Reading& reading);

}  // namespace fxr
