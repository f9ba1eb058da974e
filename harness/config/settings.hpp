#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/graph/runnable.hpp"

namespace fxr {

/// Every choice a user can make, from any source. docs/configs.md describes each.
struct Settings {
  std::string python;                ///< empty: the one beside the executable, else python3
  const Backend* backend = nullptr;  ///< null: what the input says
  std::string after = "auto";
  std::string device;
  std::string accuracy = "auto";
  std::optional<double> tolerance;
  std::optional<bool> fp64;
  std::optional<bool> ignore_non_fp;
  bool forward_only = false;
  std::optional<double> timeout;
  std::int64_t memory = 0;  ///< bytes for one trial; 0: half of this machine's
  std::int64_t jobs = 0;    ///< 0: one for each core
  std::int64_t seed = 0;
  std::optional<double> budget;
  double explain_budget = 20;
  std::optional<double> workaround_budget;  ///< none: it goes by how long the program takes
  bool reduce = true;
  bool simplify = true;
  bool keep_bundle = false;
  bool keep_names = false;
  std::string guard_memory = "auto";
  std::string match;
  std::string check_str;
  std::string save_dir;
  std::vector<std::string> imports;
  std::vector<std::string> import_folders;  ///< of the imports that were given as files
  bool allow_code = false;
  std::string sandbox = "auto";
  std::string runtime = "auto";
  bool remedies = true;
  std::int64_t retries = 2;
  std::map<std::string, Arg> torch_config;

  /// Whether the user has asked for results to be compared with eager.
  [[nodiscard]] bool compares() const { return accuracy == "on" || accuracy == "strict"; }
};

/// Of text such as `8G`. Throws InputError, which names `place`, for anything else.
std::int64_t size_in_bytes(const std::string& text, const std::string& place);

inline constexpr double kDefaultTimeout = 300;

/// One setting: how it is named in each source, and how its text is read.
struct Option {
  std::string key;       ///< in a file; the flag is `--key` with dashes
  std::string variable;  ///< PyTorch's environment variable for it, if it has one
  std::string value;     ///< what its flag takes; empty for a switch
  std::string help;
  /// Throws Malformed for a bad value.
  void (*set)(Settings&, const std::string&);

  [[nodiscard]] std::string flag() const;
};

const std::vector<Option>& options();

/// Changes what the input said wherever the settings say otherwise.
void apply_settings(const Settings& settings, Runnable& runnable);

}  // namespace fxr
