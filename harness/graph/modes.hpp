#pragma once

#include <functional>
#include <map>
#include <span>

#include "harness/graph/arg.hpp"

namespace fxr {

inline constexpr auto kSetDefaultDtype = "torch.set_default_dtype";
inline constexpr auto kAutocast = "torch.autocast";

/// A piece of torch's state that changes how it compiles or computes, and nothing else. Each is a
/// row of the worker's ir/modes.json, with these fields. There `one_of` or `within` gives its
/// values, unless it is true or false, and `read` names the function that reads it.
struct Mode {
  enum class Form : std::uint8_t {
    Call,    ///< `key(value)`
    Assign,  ///< `key = value`
    With,    ///< `with key(device, torch.dtype)`, for each entry of a Dict
  };

  std::string key;
  std::function<bool(const Arg&)> allows;
  Form form = Form::Call;
  /// Its own field in a stored context, which then always holds it. Otherwise it is among the
  /// `switches` there.
  std::string field{};
  Arg usual{};            ///< of one with a field
  std::string without{};  ///< as in "it passes without TF32"; by default, the statement

  /// The Python that enters it: a statement, or for With, the items of a `with`.
  [[nodiscard]] std::string source(const Arg& value) const;
};

std::span<const Mode> all_modes();
/// Null if there is none.
const Mode* find_mode(std::string_view key);

/// The modes that are not as usual, by key.
using Modes = std::map<std::string, Arg>;

void set_mode(Modes& modes, const Mode& mode, const Arg& value);
void set_autocast(Modes& modes, const std::string& device, const std::string& dtype);
/// Makes what held for CUDA hold for the CPU.
void move_autocast_to_cpu(Modes& modes);

}  // namespace fxr
