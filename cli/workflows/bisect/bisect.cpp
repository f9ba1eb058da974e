#include "cli/workflows/bisect/bisect.hpp"

#include <fmt/format.h>

#include "cli/workflows/bisect/cache.hpp"
#include "cli/workflows/bisect/conclusion.hpp"
#include "cli/workflows/bisect/order.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/signature.hpp"
#include "harness/verdict/target.hpp"

namespace fxr {
namespace {

constexpr const char* kOldestTorch = "2.5.0.dev0";

class Bisector {
 public:
  Bisector(const BisectInput& input, const BisectOptions& options, Workspace& workspace)
      : input_(input),
        options_(options),
        workspace_(workspace),
        filter_(input.settings().match, input.settings().check_str),
        signatures_(input.known_signatures()) {}

  Bisection run() {
    const auto given = given_pythons();
    std::optional<Installer> installer;
    if (options_.install) installer.emplace(options_.installer, given[0], workspace_);
    for (const auto& facts : given) ladder_.push_back({facts.torch, facts.python});
    if (installer) add_releases(*installer);
    for (std::size_t at = 0; at < given.size(); ++at) try_rung(ladder_[at]);

    const auto first_bad = std::ranges::find(ladder_, Mark::Bad, &Rung::mark);
    const std::string starting_python = first_bad == ladder_.end() ? "" : first_bad->python;
    std::ranges::stable_sort(ladder_, [](const Rung& a, const Rung& b) {
      return std::is_lt(compare_versions(a.version, b.version));
    });
    if (starting_python.empty()) return {.ladder = ladder_};
    const std::size_t start =
        std::ranges::find(ladder_, starting_python, &Rung::python) - ladder_.begin();
    if (installer) search_releases(*installer, start);
    return {.ladder = ladder_, .start = start, .flaky = flaky_};
  }

 private:
  [[nodiscard]] std::vector<PythonFacts> given_pythons() const {
    for (const auto& bound : {options_.oldest, options_.newest}) {
      if (!bound.empty() && !is_version(bound))
        throw InputError(bound, "--oldest and --newest take a version such as 2.9.1");
    }
    std::vector<std::string> pythons;
    for (const auto& name :
         options_.pythons.empty() ? std::vector{input_.settings().python} : options_.pythons) {
      const auto python = choose_python(name);
      add_once(pythons, python);
    }
    if (pythons.size() < 2 && !options_.install)
      throw InputError("bisect needs versions to compare: pass several --python, or --install");
    std::vector<PythonFacts> all;
    for (const auto& python : pythons) {
      const auto& torch = all.emplace_back(describe_python(python, workspace_)).torch;
      if (torch.empty()) throw Unavailable(python + " has no torch");
      if (!is_version(torch))
        throw Unavailable(fmt::format("{}: torch's version, {}, cannot be ordered", python, torch));
    }
    return all;
  }

  /// Releases outside the bounds are never tried, but an answer must allow for them.
  void add_releases(Installer& installer) {
    // An earlier release matters only if there is an interpreter as old.
    std::string from = options_.oldest.empty() ? kOldestTorch : options_.oldest;
    for (const auto& rung : ladder_) {
      if (std::is_lt(compare_versions(rung.version, from))) from = rung.version;
    }
    for (const auto& version : installer.releases(from, options_.prereleases)) {
      bool at_hand = false;
      for (auto& rung : ladder_) {
        if (std::is_eq(compare_versions(rung.version, version))) at_hand = rung.listed = true;
      }
      if (!at_hand)
        ladder_.push_back({.version = version, .listed = true, .allowed = may_install(version)});
    }
  }

  [[nodiscard]] bool may_install(const std::string& version) const {
    const auto in_order = [](const std::string& a, const std::string& b) {
      return a.empty() || b.empty() || std::is_lteq(compare_versions(a, b));
    };
    return in_order(kOldestTorch, version) && in_order(options_.oldest, version) &&
           in_order(version, options_.newest) && input_.suits(version);
  }

  void announce_downloads(const ReleaseCache& cache, std::size_t start) const {
    std::vector<std::string> missing;
    for (const auto& rung : ladder_) {
      if (rung.allowed && rung.python.empty() && !cache.has(rung.version))
        missing.push_back(rung.version);
    }
    if (missing.empty()) return say("there is nothing to download");
    const auto count = std::min(missing.size(), most_tries(ladder_, start));
    const auto [download, disk] = usual_footprint(missing.back());
    say(fmt::format(
        "will install up to {} of {} into {}{}\nby the usual size of such builds, that is up to "
        "about {:g} GB to download and {:g} GB of disk",
        count, plural(missing.size(), "release"), cache.path().string(),
        count < missing.size() ? ", or more if some must be skipped" : "",
        download * static_cast<double>(count), disk * static_cast<double>(count)));
  }

  void search_releases(Installer& installer, std::size_t start) {
    ReleaseCache cache(installer, workspace_);
    announce_downloads(cache, start);
    search_ladder(ladder_, start, [&](Rung& rung) {
      rung.python = cache.python_for(rung.version);
      const auto found = describe_python(rung.python, workspace_).torch;
      if (is_version(found) && std::is_eq(compare_versions(found, rung.version)))
        return try_rung(rung);
      record(rung,
             {.outcome = Outcome::Unsupported,
              .message = fmt::format("its interpreter finds {}; check PYTHONPATH, or remove {}",
                                     found.empty() ? "no torch" : "torch " + found,
                                     (cache.path() / rung.version).string())});
    });
  }

  void try_rung(Rung& rung) {
    if (std::is_lt(compare_versions(rung.version, kOldestTorch)))
      return record(rung, {.outcome = Outcome::Unsupported, .message = "it is older than 2.5"});
    show_status("trying torch " + rung.version);
    auto [verdict, flaky] = input_.try_on(rung.python, rung.version, !seen_);
    record(rung, std::move(verdict));
    flaky_ |= flaky && rung.mark == Mark::Bad;
  }

  void record(Rung& rung, Verdict verdict) {
    rung.mark = mark_for(verdict);
    rung.verdict = std::move(verdict);
    seen_ |= rung.mark == Mark::Bad;
    say(fmt::format("torch {}: {}", rung.version, describe_rung(rung)));
  }

  /// Unless a case names the failure, the first one that is seen becomes the one to look for.
  Mark mark_for(const Verdict& verdict) {
    if (verdict.outcome == Outcome::Pass) return Mark::Good;
    if (verdict.outcome == Outcome::Invalid) return Mark::Invalid;
    if (verdict.outcome == Outcome::Unsupported) return Mark::Unsupported;
    if (!filter_.accepts(verdict)) return Mark::Different;
    if (signatures_.empty()) signatures_.push_back(verdict.signature);
    const auto is_it = [&](const auto& known) { return same_failure(known, verdict.signature); };
    return std::ranges::any_of(signatures_, is_it) ? Mark::Bad : Mark::Different;
  }

  const BisectInput& input_;
  const BisectOptions& options_;
  Workspace& workspace_;
  Filter filter_;
  std::vector<std::string> signatures_;
  Ladder ladder_;
  bool seen_ = false;
  bool flaky_ = false;
};

}  // namespace

Bisection bisect(const BisectInput& input, const BisectOptions& options, Workspace& workspace) {
  return Bisector(input, options, workspace).run();
}

}  // namespace fxr
