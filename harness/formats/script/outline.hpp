#pragma once

#include "harness/formats/script/forward.hpp"

namespace fxr {

/// A class with a `forward`, as FX prints graphs. Indices are into the script's lines.
struct Module {
  std::string name;
  std::size_t header = 0;
  std::optional<std::size_t> init{};
  std::optional<std::size_t> forward{};
  std::vector<Module> nested{};
};

/// The structure of a script, found from indentation alone.
struct Outline {
  Lines lines;
  std::vector<Module> modules;
  std::map<std::string, std::size_t> functions;
  std::vector<std::size_t> statements;  ///< the lines outside any class or function

  explicit Outline(Lines all);
  /// The class that holds the whole graph, or null.
  [[nodiscard]] const Module* root() const;
  /// The first class of that name that has a `forward`, or null.
  [[nodiscard]] const Module* find(std::string_view name) const;

 private:
  std::map<std::string, std::size_t, std::less<>> by_name_;
};

/// Reads `outline.root()` with its constants and sub-graphs. Sub-graphs that the script lost are
/// taken from `readable`, the annotated form of the same graph, if there is one.
Graph read_root_module(const Outline& outline, const Outline* readable, Reading& reading);

/// Reads the `forward` of a repro.py, with the functions above it as its sub-graphs.
Graph read_root_function(const Outline& outline, const Variables& constants, Reading& reading);

}  // namespace fxr
