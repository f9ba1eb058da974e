#pragma once

#include <map>
#include <string>

#include "harness/base/files.hpp"

namespace fxr {

/// A repro of more lines than this is worth more work.
inline constexpr std::size_t kShortRepro = 15;

/// A repro.py, and the files that go beside it, by name.
struct Repro {
  std::string script;
  std::map<std::string, std::string> texts{};
  /// Each is named after its content, so one that is there already need not be written.
  std::map<std::string, Writer> data{};
  /// It is written from a graph, and needs torch's private functions or many lines.
  bool is_awkward = false;
};

/// Something of the user's that a repro holds.
struct PrivatePart {
  std::string what;  ///< exactly, as in `the text "abc"`
  /// It says so little that it is replaced if it can be, but is not worth a warning.
  bool is_slight = false;

  bool operator==(const PrivatePart&) const = default;
};
using PrivateParts = std::vector<PrivatePart>;

/// A plain comparison that shows a wrong result, and would pass once the bug is fixed.
struct FairTest {
  std::string what;  ///< `outputs`, `inputs`, `gradients`, or `alias`
  double tolerance = 0;
  std::size_t output = 0;  ///< the one that is an alias of `input`
  std::size_t input = 0;
};

/// Writes all of it to a scratch folder.
void write_repro(const Repro& repro, const fs::path& folder);

/// A Python statement as lines, broken after commas if it is long.
std::string wrapped(std::string_view statement, const std::string& indent);

/// The lines of a Python script that are neither blank nor a comment.
std::size_t code_lines(std::string_view script);

}  // namespace fxr
