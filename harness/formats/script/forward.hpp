#pragma once

#include "harness/formats/script/tensors.hpp"

namespace fxr {

/// What a function's body can see besides its own variables, by the name it is written with.
struct Surroundings {
  Variables constants;                        ///< `self._tensor_constant0`, `c0`
  std::map<std::string, std::string> bodies;  ///< `self.true_graph_0` to the sub-graph's name
  /// `self.linear` to the calls of a Layer, or to nothing for a module that cannot be rebuilt.
  std::map<std::string, std::optional<std::vector<Node>>> layers{};
};

/// The parameters of the function whose `def` line is `all[header]`. Where its first lines only
/// unpack them, as in an exported module, these are what they are unpacked to.
struct Signature {
  std::vector<Parameter> parameters;
  Lines body;  ///< the lines after that
};
Signature read_signature(Lines all, std::size_t header, const std::string& file);

/// Whether that function describes its tensors or sizes, as the readable form does.
bool is_annotated(Lines all, std::size_t header);

/// Reads the function whose `def` line is `all[header]`. The graph's inputs are its parameters,
/// as yet with no values, followed by the constants that it uses.
Graph read_function(Lines all, std::size_t header, const Surroundings& surroundings,
                    Reading& reading);

}  // namespace fxr
