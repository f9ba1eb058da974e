#include "harness/process/interrupts.hpp"

#include <atomic>
#include <chrono>
#include <csignal>

#include "harness/base/error.hpp"

namespace fxr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCtrlC = 1 << SIGINT;

std::atomic<bool> must_stop = false;
std::atomic<bool> are_shared = false;
std::atomic<int> shared_signals = 0;
std::atomic<Clock::time_point> first_ctrl_c;

void on_interrupt(int number) {
  // `timeout` signals its command and then the whole group, which is one request and not two.
  constexpr std::chrono::milliseconds kEcho(50);
  if (number == SIGINT && Clock::now() - first_ctrl_c.load() < kEcho) return;
  if (!are_shared || (number == SIGINT && (shared_signals & kCtrlC) != 0)) {
    must_stop = true;
    return;
  }
  if (number == SIGINT) first_ctrl_c = Clock::now();
  shared_signals |= 1 << number;
}

}  // namespace

void defer_interrupts() {
  struct sigaction action {};
  action.sa_handler = on_interrupt;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // nohup asks for hang-ups to be ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

void check_interrupt() {
  if (must_stop) throw Interrupted();
}

SharedInterrupts::SharedInterrupts() {
  shared_signals = 0;
  are_shared = true;
  defer_interrupts();
}

SharedInterrupts::~SharedInterrupts() {
  are_shared = false;
  if ((shared_signals & ~kCtrlC) != 0) must_stop = true;
}

int SharedInterrupts::take() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if ((shared_signals & ~taken_ & (1 << number)) == 0) continue;
    taken_ |= 1 << number;
    return number;
  }
  return 0;
}

bool SharedInterrupts::any_came() const { return shared_signals != 0; }

}  // namespace fxr
