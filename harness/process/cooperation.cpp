#include "harness/process/cooperation.hpp"

#include <deque>
#include <mutex>
#include <utility>

#include "harness/base/error.hpp"
#include "harness/process/interrupts.hpp"

namespace fxr {
namespace {

thread_local const Flow* current_flow = nullptr;

/// Whichever thread holds it may run. Each takes it when it first asks.
std::unique_lock<std::mutex>& baton() {
  static std::mutex mutex;
  thread_local std::unique_lock held(mutex);
  return held;
}

void without_baton(const std::function<void()>& block) {
  baton().unlock();
  block();
  baton().lock();
}

}  // namespace

Flow::Flow(std::function<void()> work) : parent_(current_flow) {
  baton();
  thread_ = std::thread([this, work = std::move(work)] {
    baton();
    current_flow = this;
    try {
      if (!is_stopped()) work();
    } catch (...) {
      failure_ = std::current_exception();
    }
    done_ = true;
  });
}

Flow::~Flow() {
  stop();
  wait();
}

void Flow::wait() {
  if (thread_.joinable()) without_baton([this] { thread_.join(); });
}

void Flow::join() {
  wait();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (is_stopped()) throw Interrupted();
}

bool Flow::is_stopped() const {
  const Flow* at = this;
  while (at != nullptr && !at->stopped_) at = at->parent_;
  return at != nullptr;
}

void run_cooperatively(std::size_t count, const std::function<void()>& work) {
  std::exception_ptr first;
  std::deque<Flow> flows;
  const auto run = [&] {
    try {
      work();
    } catch (...) {
      if (!first) first = std::current_exception();
      for (Flow& flow : flows) flow.stop();
    }
  };
  while (flows.size() < count) flows.emplace_back(run);
  for (Flow& flow : flows) flow.wait();
  if (first) std::rethrow_exception(first);
}

void let_others_run(const std::function<void()>& block) {
  without_baton(block);
  if (current_flow != nullptr && current_flow->is_stopped()) throw Interrupted();
  check_interrupt();
}

void pause_briefly() {
  let_others_run([] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
}

}  // namespace fxr
