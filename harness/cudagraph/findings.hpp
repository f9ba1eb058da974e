#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/base/json.hpp"

namespace fxr {

inline constexpr const char* kNoStaleRead = "no-stale-read";

/// One row of a finding's timeline.
struct Moment {
  std::int64_t generation = 0;
  std::string event;  ///< `made`, `kept`, `killed` or `read`
  std::string place;
};

struct Remedy {
  std::string advice;
  bool works = false;
};

struct Finding {
  std::string invariant;
  std::string produced_at{};
  std::string kept{};  ///< `reference`, `detach`, `view`, `cache`, `DLPack` or `saved for backward`
  std::string kept_at{};
  std::string killed_at{};
  std::string read_at{};
  std::size_t count = 1;
  std::vector<Moment> timeline{};
  std::vector<Remedy> remedies{};  ///< those that work come first
  std::string remedy{};

  /// Findings with the same key are repeats of one another.
  [[nodiscard]] std::string key() const {
    return invariant + " " + produced_at + " " + read_at + " " + kept;
  }
};

/// What `check` found.
struct CheckReport {
  std::string runtime;  ///< `model`, `trees`, `raw` or `raw-tensor-only`
  std::vector<Finding> findings{};
  /// `held`, `breached` or `not run`, for each of the six.
  std::map<std::string, std::string> invariants{};
  /// How often the model's word and the runtime's behaviour met, as in `stale, raised`.
  std::map<std::string, std::size_t> agreement{};
  std::vector<std::string> notes{};

  explicit CheckReport(std::string runtime_name);
  /// Notes that an invariant was put to the test.
  void exercised(const std::string& invariant);
  /// Adds a finding, or counts it if it is a repeat. Returns it only if it is new.
  Finding* add(Finding finding);
  /// The breached invariants, as one line.
  [[nodiscard]] std::string signature() const;
};

/// Sets the finding's remedies, and sums them up in its `remedy`.
void set_remedies(Finding& finding, std::vector<Remedy> remedies);

Json encode(const CheckReport& report);
/// For a terminal, or a code block.
std::string render_text(const CheckReport& report);

}  // namespace fxr
