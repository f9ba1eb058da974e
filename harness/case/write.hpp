#pragma once

#include "harness/case/case.hpp"

/// All that writes case files.
namespace fxr {

struct NewCase {
  Case::Kind kind = Case::Kind::Graph;
  std::string file = "repro.py";
  std::vector<std::pair<std::string, std::string>> settings{};  ///< each value is YAML
  bool needs_gpu = false;
  bool needs_vector_isa = false;
  Expectation expect{};
};

std::string case_text(const NewCase& fresh);

/// Makes the case expect this result on exactly this version of torch. Comments stay, and so do
/// the file's mode and any symbolic link to it.
void update_case(const fs::path& file, const std::string& torch, const std::string& outcome,
                 const std::string& signature);

}  // namespace fxr
