#include "harness/trial/turns.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "harness/base/error.hpp"
#include "harness/trial/workspace.hpp"

namespace fxr {
namespace {

struct Turns {
  std::mutex mutex;
  std::exception_ptr failure;
};

thread_local Turns* current_turns = nullptr;

}  // namespace

void take_turns(std::size_t count, const std::function<void()>& flow) {
  Turns turns;
  const auto run = [&] {
    const std::scoped_lock lock(turns.mutex);
    current_turns = &turns;
    try {
      flow();
    } catch (...) {
      if (!turns.failure) turns.failure = std::current_exception();
    }
  };
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back(run);
  threads.clear();
  if (turns.failure) std::rethrow_exception(turns.failure);
}

void let_others_run(const std::function<void()>& block) {
  if (current_turns != nullptr) current_turns->mutex.unlock();
  block();
  if (current_turns != nullptr) {
    current_turns->mutex.lock();
    if (current_turns->failure) throw Interrupted();
  }
  check_interrupt();
}

void pause_briefly() {
  let_others_run([] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
}

}  // namespace fxr
