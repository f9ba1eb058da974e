#pragma once

#include "minifier/workaround/files.hpp"

/// Changes to the functions of an installed package. Its files are never edited, so the user's
/// script makes each change when it starts.
namespace fxr {

/// A function or a method, as a script can name it.
struct LibraryFunction {
  std::string module;
  std::string name;  ///< whole, such as `pkg.mod.Class.method`
  const Syntax* definition;
};

/// The outermost function around that line. Nothing if there is none, or if no package has the
/// file.
std::optional<LibraryFunction> library_function_at(const Place& place, const SourceFile& file);

/// `text`, which is `old` with one part changed, with blank lines after that part so that no other
/// line has moved. Nothing if the part has grown.
std::optional<std::string> on_same_lines(const std::string& old, std::string text);

/// The statements that give the functions of a library's file their code in `text`, which has all
/// its lines in the same places.
std::vector<std::string> statements_that_edit(const fs::path& path, const SourceFile& file,
                                              const std::string& text);

}  // namespace fxr
