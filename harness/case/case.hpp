#pragma once

#include "harness/config/yaml.hpp"

namespace fxr {

inline constexpr int kCaseVersion = 1;

/// A folder that holds a file of this name is not searched for cases, nor are the folders in it.
inline constexpr const char* kNotCases = ".not-cases";

struct Expectation {
  std::string torch{};  ///< a version range; empty for any
  std::string outcome = "pass";
  std::vector<std::string> signatures{};  ///< any one of them
  std::size_t line = 0;
};

/// One case file. docs/suite.md has the format.
struct Case {
  enum class Kind : std::uint8_t { Graph, Scenario, Program };

  fs::path file;
  std::string name;
  std::vector<std::string> tags{};
  std::string link{};
  Kind kind = Kind::Graph;
  fs::path input{};
  std::vector<std::string> program{};  ///< the arguments to Python
  bool check = false;                  ///< run the program under the cudagraph checker
  std::string config{};
  std::optional<Yaml> settings{};
  bool needs_gpu = false;
  bool needs_vector_isa = false;
  std::string needs_torch{};
  std::vector<Expectation> expect{};

  /// The first expectation whose range holds `torch`. With none, a case is expected to pass.
  [[nodiscard]] Expectation expected_on(const std::string& torch) const;
};

/// A case before it is read in full, so that a large suite takes little memory.
struct Listed {
  fs::path file;
  std::string name;
  std::string error{};  ///< why it cannot run, if that is known already
};

/// Throws InputError. `name` is used if the file gives none.
Case read_case(const fs::path& file, const std::string& name);

struct Selection {
  std::vector<std::string> names;  ///< globs or parts of names; any one must match
  std::vector<std::string> tags;   ///< any one must match
  std::vector<std::string> skipped_tags;
};

/// The chosen cases in these files and folders, in order of name. Broken files are included.
std::vector<Listed> find_cases(const std::vector<std::string>& roots, const Selection& selection);

}  // namespace fxr
