#pragma once

#include <cstddef>
#include <functional>
#include <thread>

/// Lets several flows of blocking code, such as the cases of a suite, share one pool. Each has a
/// thread, but only one runs at a time, and it gives way only where it would block. So nothing
/// else needs a lock.
namespace fxr {

/// Work that goes on whenever the code that started it waits.
class Flow {
 public:
  explicit Flow(std::function<void()> work);
  /// Ends the work at its next wait.
  ~Flow();
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  [[nodiscard]] bool done() const { return done_; }
  void wait();
  /// Waits, and throws what the work has thrown.
  void join();
  /// Its next wait will throw Interrupted, and so will those of the flows that it has started.
  void stop() { stopped_ = true; }
  [[nodiscard]] bool is_stopped() const;

 private:
  const Flow* parent_;
  bool done_ = false;
  bool stopped_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

/// Runs `work` in `count` flows and waits for them all. The first exception ends the others at
/// their next wait, and is then thrown here.
void run_cooperatively(std::size_t count, const std::function<void()>& work);

/// Calls `block`, which must touch nothing shared. Then throws Interrupted if it is time to stop.
void let_others_run(const std::function<void()>& block);

/// The same, for a loop that polls.
void pause_briefly();

}  // namespace fxr
