#include "minifier/batch/progress.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/text.hpp"

namespace fxr {

BatchProgress::BatchProgress(Pool& pool, std::size_t total,
                             const std::vector<FailureResult>& earlier, bool verbose)
    : pool_(pool),
      other_status_(pool.on_tick),
      verbose_(verbose),
      total_(total),
      earlier_(earlier.size()),
      done_(earlier.size()),
      bugs_(std::ranges::count(earlier, FailureResult::Is::Reduced, &FailureResult::is)) {
  say(fmt::format("{} to work on", plural(total - done_, "failure")));
  set_hushed(!verbose);
  pool.on_tick = [this] {
    if (since_status_.seconds() < 0.2) return;
    since_status_ = {};
    show_status(batch_status(done_, total_, bugs_, done_ - earlier_, clock_.seconds()));
  };
}

BatchProgress::~BatchProgress() {
  pool_.on_tick = other_status_;
  set_hushed(false);
  clear_status();
}

void BatchProgress::add(const FailureResult& found) {
  std::string what = found.is == FailureResult::Is::Open ? "left open" : "not the compiler's";
  if (!found.folder.empty()) what = "the same bug as " + found.folder;
  if (found.bug) {
    what = fmt::format("a new bug, in {}{}", plural(found.bug->lines, "line"),
                       found.bug->verified ? "" : ", NOT verified");
    ++bugs_;
  }
  set_hushed(false);
  say(fmt::format("[{}/{}] {}: {}", ++done_, total_, first_line(found.name), what));
  set_hushed(!verbose_);
}

std::string batch_status(std::size_t done, std::size_t total, std::size_t bugs, std::size_t fresh,
                         double seconds) {
  constexpr std::size_t kWidth = 20;
  auto text = fmt::format("[{:<{}}] {}/{}, {}", std::string(kWidth * done / total, '#'), kWidth,
                          done, plural(total, "failure"), plural(bugs, "bug"));
  if (fresh == 0) return text;
  const double left = seconds * static_cast<double>(total - done) / static_cast<double>(fresh);
  return fmt::format("{}, about {:.0f} min left", text, std::ceil(left / 60));
}

}  // namespace fxr
