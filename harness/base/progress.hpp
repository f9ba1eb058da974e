#pragma once

#include <chrono>
#include <string_view>

namespace fxr {

/// Prints a line that stays, on stderr.
void say(std::string_view message);
void warn(std::string_view message);

/// While it is set, those two print nothing.
void set_hushed(bool hushed);

/// Shows what is going on now: in place on a terminal, as an occasional plain line in a log.
void show_status(std::string_view message);
void clear_status();

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fxr
