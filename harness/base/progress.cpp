#include "harness/base/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr double kSecondsBetweenLogLines = 15;

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
  return terminal;
}

Stopwatch& since_last_line() {
  static Stopwatch watch;
  return watch;
}

void print_to_stderr(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_line(std::string_view message) {
  clear_status();
  print_to_stderr("fxreduce: " + printable(message) + "\n");
  since_last_line() = {};
}

bool& is_hushed() {
  static bool hushed = false;
  return hushed;
}

}  // namespace

void say(std::string_view message) {
  if (!is_hushed()) print_line(message);
}

void set_hushed(bool hushed) { is_hushed() = hushed; }

void warn(std::string_view message) { say("warning: " + std::string(message)); }

void show_status(std::string_view message) {
  if (!on_terminal()) {
    if (since_last_line().seconds() > kSecondsBetweenLogLines) print_line(message);
    return;
  }
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 10;
  print_to_stderr("\r" + shorten(printable(first_line(message)), (known ? size.ws_col : 80) - 4) +
                  "\033[K");
}

void clear_status() {
  if (on_terminal()) print_to_stderr("\r\033[K");
}

}  // namespace fxr
