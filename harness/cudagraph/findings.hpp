#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/base/json.hpp"

namespace fxr {

inline constexpr const char* kNoStaleRead = "no-stale-read";
inline constexpr const char* kCapturedMemoryAlive = "captured-memory-alive";
inline constexpr const char* kSharedPoolOrder = "shared-pool-order";

/// One row of a finding's timeline.
struct Moment {
  std::int64_t generation = 0;  ///< for a graph made by hand, the number of replays so far
  /// `made`, `kept`, `killed`, `read`, `captured`, `freed` or `replayed`
  std::string event;
  std::string place;
};

struct Remedy {
  std::string advice;
  bool works = false;
  bool marks_steps = false;  ///< of a program's finding
};

/// A line on which a finding shows.
struct FaultyRead {
  std::string place;
  std::size_t count = 1;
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
  std::vector<FaultyRead> reads{};  ///< `read_at` is the first
  std::string cause{};              ///< if not empty, findings that share it are reported as one
  bool by_hand = false;             ///< it is about a graph made by hand

  /// Findings with the same key are repeats of one another.
  [[nodiscard]] std::string key() const {
    return invariant + " " + produced_at + " " + read_at + " " + kept;
  }
};

/// What `check` found.
struct CheckReport {
  std::string runtime;  ///< `model`, `trees`, `raw` or `raw-tensor-only`
  std::vector<Finding> findings{};
  /// `held`, `breached` or `not run`, for each invariant.
  std::map<std::string, std::string> invariants{};
  /// How often the model's word and the runtime's behaviour met, as in `stale, raised`.
  std::map<std::string, std::size_t> agreement{};
  std::vector<std::string> notes{};

  explicit CheckReport(std::string runtime_name);
  /// Notes that an invariant was put to the test.
  void exercised(const std::string& invariant);
  /// Whether any invariant was.
  [[nodiscard]] bool checked_anything() const;
  /// Adds a finding, or only its read if it is a repeat or has a known cause. Returns it only if it
  /// is new.
  Finding* add(Finding finding);
  /// The breached invariants, as one line.
  [[nodiscard]] std::string signature() const;

 private:
  /// Positions in `findings`, and in the `reads` of the finding at a position.
  std::unordered_map<std::string, std::size_t> by_key_;
  std::unordered_map<std::string, std::size_t> by_cause_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> by_read_;
};

/// Sets the finding's remedies, and sums them up in its `remedy`.
void set_remedies(Finding& finding, std::vector<Remedy> remedies);

Json encode(const CheckReport& report);
/// For a terminal, or a code block.
std::string render_text(const CheckReport& report);

}  // namespace fxr
