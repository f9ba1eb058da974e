#pragma once

#include <map>

#include "harness/base/files.hpp"
#include "harness/verdict/verdict.hpp"

namespace fxr {

inline constexpr const char* kJournalName = "journal.jsonl";

/// Verdicts by key, in memory and in a file. That file is what lets a killed search resume.
class JournalFile {
 public:
  /// Appends verdicts to `path` from now on. With `resume`, first takes over those already there.
  /// They hold only for the same `setup`; another is an InputError.
  void open(const fs::path& path, const std::string& setup, bool resume);
  [[nodiscard]] bool is_open() const { return !path_.empty(); }

  /// The verdict that a trial with this time limit would give, or null if that is not known.
  [[nodiscard]] const Verdict* find(const std::string& key, double limit) const;
  const Verdict& add(const std::string& key, Verdict verdict, double limit);

  /// How many verdicts have been added.
  [[nodiscard]] std::size_t trials() const { return trials_; }

 private:
  struct Known {
    Verdict verdict;
    double limit = 0;
  };

  void load(const std::string& setup);

  fs::path path_;
  std::map<std::string, Known> known_;
  std::size_t trials_ = 0;
};

}  // namespace fxr
