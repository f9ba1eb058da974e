#pragma once

#include "minifier/workaround/files.hpp"

/// Reads a branch as a choice between two values.
namespace fxr {

/// The code for the value of one side.
struct Side {
  std::string code;
  /// It has no effect, and a finite gradient wherever its tensors are finite. torch.where computes
  /// both sides, and an infinity on the side that it drops would still make a NaN.
  bool is_harmless = false;
  bool is_variable = false;
};

/// `head` and the values of one side take the place of the branch, up to `end`.
struct Choice {
  std::vector<Side> then;
  std::vector<Side> otherwise;
  std::string head;
  std::size_t end;
};

/// Nothing if a side does more than return a value or set variables.
std::optional<Choice> choice_in(const Syntax& branch, const SourceFile& file);

}  // namespace fxr
