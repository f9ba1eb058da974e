#pragma once

#include "harness/base/text.hpp"
#include "minifier/engine/journal_file.hpp"
#include "minifier/engine/subject.hpp"

namespace fxr {

/// A runner that never repeats a trial: it keeps each verdict under the key of its candidate.
template <typename T>
class Journal : public Runner<T> {
 public:
  /// `usual_limit` is the time that `runner` gives a trial which asks for none.
  Journal(Subject<T>& subject, Runner<T>& runner, JournalFile& file, double usual_limit)
      : subject_(subject), runner_(runner), file_(file), usual_limit_(usual_limit) {}

  Ticket start(const T& candidate, const TrialOptions& options) override {
    Asked asked{.key = subject_.key(candidate) + " " + options.stop_after + " " +
                       std::to_string(options.attempt),
                .parts = subject_.parts(candidate),
                .limit = options.timeout > 0 ? options.timeout : usual_limit_};
    for (const auto& [name, value] : options.env) asked.key += " " + name + "=" + value;
    // Saving is an effect that a remembered verdict would not have.
    if (!options.save_to.empty()) asked.key += " saving";
    const Verdict* known = options.save_to.empty() ? file_.find(asked.key, asked.limit) : nullptr;
    if (known != nullptr) {
      asked.verdict = *known;
    } else if (const auto* twin = running_twin(asked)) {
      asked.trial = twin->trial;
    } else {
      asked.trial = runner_.start(candidate, options);
    }
    asked_[next_] = std::move(asked);
    return next_++;
  }

  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override {
    const auto is_known = [&](Ticket ticket) { return asked_.at(ticket).verdict.has_value(); };
    if (std::ranges::none_of(tickets, is_known)) wait_for_a_trial(tickets);
    const Ticket ready = *std::ranges::find_if(tickets, is_known);
    Asked asked = std::move(asked_.extract(ready).mapped());
    rename_blame(*asked.verdict, [&](const std::string& number) {
      const auto position = static_cast<std::size_t>(to_integer(number).value_or(-1));
      return position < asked.parts.size() ? asked.parts[position] : "";
    });
    return {ready, std::move(*asked.verdict)};
  }

  void cancel(Ticket ticket) override {
    const Asked asked = std::move(asked_.extract(ticket).mapped());
    if (asked.trial && running_twin(asked) == nullptr) runner_.cancel(*asked.trial);
  }

  [[nodiscard]] std::size_t width() const override { return runner_.width(); }

 private:
  struct Asked {
    std::string key;
    std::vector<std::string> parts;
    double limit = 0;
    std::optional<Ticket> trial{};  ///< while it runs
    /// Its blame holds positions, since names differ between candidates with one key.
    std::optional<Verdict> verdict{};
  };

  template <typename Rename>
  static void rename_blame(Verdict& verdict, const Rename& rename) {
    for (auto& group : verdict.blame) std::ranges::transform(group, group.begin(), rename);
  }

  const Asked* running_twin(const Asked& asked) const {
    for (const auto& [ticket, other] : asked_) {
      if (other.trial && other.key == asked.key && other.limit == asked.limit) return &other;
    }
    return nullptr;
  }

  void wait_for_a_trial(std::span<const Ticket> tickets) {
    std::vector<Ticket> trials;
    for (const Ticket ticket : tickets) trials.push_back(asked_.at(ticket).trial.value());
    auto [done, verdict] = runner_.wait(trials);
    // The names are those of whoever started the trial, who asked first.
    const Asked& first = std::ranges::find(asked_, std::optional(done), [](const auto& entry) {
                           return entry.second.trial;
                         })->second;
    rename_blame(verdict, [&](const std::string& name) {
      return std::to_string(std::ranges::find(first.parts, name) - first.parts.begin());
    });
    const Verdict& kept = file_.add(first.key, std::move(verdict), first.limit);
    for (auto& [ticket, asked] : asked_) {
      if (asked.trial != done) continue;
      asked.trial.reset();
      asked.verdict = kept;
    }
  }

  Subject<T>& subject_;
  Runner<T>& runner_;
  JournalFile& file_;
  double usual_limit_;
  std::map<Ticket, Asked> asked_;
  Ticket next_ = 0;
};

}  // namespace fxr
