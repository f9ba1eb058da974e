#pragma once

/// Ctrl-C, SIGTERM and SIGHUP, as requests that are obeyed where fxreduce next waits.
namespace fxr {

/// From now on those signals only ask to stop, and check_interrupt() obeys them.
void defer_interrupts();
/// Throws Interrupted if one has come.
void check_interrupt();

/// While one lives, those signals are meant for the user's program. Only a second Ctrl-C stops
/// fxreduce at once. SIGTERM and SIGHUP stop it when this object goes.
class SharedInterrupts {
 public:
  SharedInterrupts();
  ~SharedInterrupts();
  SharedInterrupts(const SharedInterrupts&) = delete;
  SharedInterrupts& operator=(const SharedInterrupts&) = delete;

  /// A signal that has come and has not been given out before, or 0.
  int take();
  [[nodiscard]] bool any_came() const;

 private:
  int taken_ = 0;  ///< a bit for each signal
};

}  // namespace fxr
