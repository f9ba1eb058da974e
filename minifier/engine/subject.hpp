#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/repro.hpp"
#include "harness/verdict/runner.hpp"

/// All that the engine knows about the kind of thing that it reduces.
namespace fxr {

template <typename T>
struct Failing {
  T candidate;
  Verdict verdict;
};

/// A candidate that is built only when its turn comes. `make` gives nothing if there is none.
/// It may refer to the best candidate, which does not change while proposals are being tried.
template <typename T>
struct Proposal {
  std::function<std::optional<T>()> make;
  /// If the candidate passes, the report says "passes " and this. Of several with the same
  /// `topic`, only the last is told, so it should be the nearest to the failing candidate.
  std::string variant{};
  std::string topic{};
};

template <typename T>
using Proposals = std::vector<Proposal<T>>;

enum class Stage : std::uint8_t {
  Shrink,  ///< makes the candidate smaller
  Polish,  ///< simplifies what is left
};

/// Where the search goes on after a pass has had a success.
enum class Then : std::uint8_t {
  FirstPass,  ///< the candidate is so different that the first pass gets another turn
  FirstProposal,
  NextProposal,
};

/// A pass only proposes, best hope first. Every proposal is simpler than the best candidate.
template <typename T>
struct Pass {
  std::string_view name;
  Stage stage;
  Then then;
  std::function<Proposals<T>(const Failing<T>& best)> propose;
  /// It takes out what is the user's own, and so has its turn even if the search is cut short.
  bool disguises = false;
};

struct Size {
  std::size_t count = 0;
  std::string_view unit{};  ///< `op`, `step` or `line`
};

template <typename T>
class Subject {
 public:
  virtual ~Subject() = default;

  /// Equal for candidates that must get the same verdict.
  virtual std::string key(const T& candidate) = 0;
  virtual Size size(const T& candidate) = 0;
  /// Whether it is worth a trial at all.
  virtual bool is_valid(const T& candidate) = 0;
  /// In the order that they are tried.
  virtual std::vector<Pass<T>> passes() = 0;
  virtual Runner<T>& runner() = 0;
  /// A last check of a candidate that has failed in the same way, before it becomes the best.
  virtual bool is_same_bug(const T& /*candidate*/) { return true; }

  /// What its repro would show of the user's.
  virtual PrivateParts private_parts(const T& /*candidate*/) { return {}; }
  virtual Repro repro(const Failing<T>& failing) = 0;
  /// Runs that repro as a user would, with none of the shortcuts of a trial.
  virtual Verdict run_repro(const Failing<T>& failing) = 0;
  /// Lets it get ready, in the background, to run a repro of something like this.
  virtual void expect_repro(const T& /*like*/) {}

  /// The names that a verdict's blame uses, in an order that is the same for equal keys.
  virtual std::vector<std::string> parts(const T& /*candidate*/) { return {}; }
  /// The best candidate has changed: by `pass`, or with "" by a step back.
  virtual void on_change(std::string_view /*pass*/) {}
};

}  // namespace fxr
