#pragma once

#include "minifier/batch/bug.hpp"

/// Many failures in, a few bugs out. It decides what is done when, and is told how to do each
/// thing.
namespace fxr {

struct BatchFailure {
  std::string name;
  std::string folder;  ///< that it is reduced in, if it is
  Verdict verdict{};
  double cost = 0;
};

/// What has become of one failure.
struct FailureResult {
  enum class Is : std::uint8_t {
    Reduced,
    Confirmed,     ///< as another failure of a bug
    NotCompilers,  ///< it does not need the compiler
    Open,
  };

  std::string name;
  Is is = Is::Open;
  std::string folder{};  ///< of its bug
  std::string reason{};  ///< why it has none
  std::optional<Bug> bug{};
};

/// Each gets the place of a failure in the batch, and may wait while others run.
struct BatchWork {
  /// `width` is how many trials it may run at once.
  std::function<Result(std::size_t at, std::size_t width)> reduce;
  /// The first of `bugs` that the failure is confirmed to have.
  std::function<const Bug*(std::size_t at, const std::vector<const Bug*>& bugs)> confirm;
  std::function<void(std::size_t at, const FailureResult&)> on_result;
};

/// Works on up to `jobs` failures at once, the cheapest first. `known` are bugs from an earlier
/// run. An error in one failure leaves that one open.
void run_batch(const std::vector<BatchFailure>& failures, const std::vector<Bug>& known,
               std::size_t jobs, const BatchWork& work);

/// A name for each folder that is distinct and safe, and as near as it can be to the one given.
std::vector<std::string> folder_names(
    const std::vector<std::pair<std::string, std::string>>& named);

}  // namespace fxr
