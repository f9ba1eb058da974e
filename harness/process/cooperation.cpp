#include "harness/process/cooperation.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "harness/base/error.hpp"
#include "harness/process/workspace.hpp"

namespace fxr {
namespace {

struct Flows {
  std::mutex mutex;
  std::exception_ptr failure;
};

thread_local Flows* current_flows = nullptr;

}  // namespace

void run_cooperatively(std::size_t count, const std::function<void()>& flow) {
  Flows flows;
  const auto run = [&] {
    const std::scoped_lock lock(flows.mutex);
    current_flows = &flows;
    try {
      flow();
    } catch (...) {
      if (!flows.failure) flows.failure = std::current_exception();
    }
  };
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back(run);
  threads.clear();
  if (flows.failure) std::rethrow_exception(flows.failure);
}

void let_others_run(const std::function<void()>& block) {
  if (current_flows != nullptr) current_flows->mutex.unlock();
  block();
  if (current_flows != nullptr) {
    current_flows->mutex.lock();
    if (current_flows->failure) throw Interrupted();
  }
  check_interrupt();
}

void pause_briefly() {
  let_others_run([] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
}

}  // namespace fxr
