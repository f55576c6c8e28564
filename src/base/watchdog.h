#pragma once

#include <algorithm>
#include <utility>

#include "base/clock.h"

namespace joulemark::detail::inline base_folder {

/// Calls a function in the background, within a quarter of a second after a deadline.
class Watchdog {
 public:
  Watchdog(Clock& clock, std::function<void()> act) : clock_(clock), act_(std::move(act)) {}

  void arm(Nanos deadline) {
    if (!watching_) watching_ = clock_.repeat([this] { return watch(); }, 0ns);
    const std::lock_guard lock(mutex_);
    deadline_ = deadline;
  }

  /// The same, for a deadline that is near. It acts on time.
  void arm_soon(Nanos deadline) {
    arm(deadline);
    watching_->wake();
  }

  /// Returns whether it has acted. From now on, it is not acting.
  bool disarm() {
    const std::lock_guard lock(mutex_);
    deadline_ = latest_time;
    return std::exchange(acted_, false);
  }

 private:
  Nanos watch() {
    const std::lock_guard lock(mutex_);
    if (clock_.time() > deadline_ && !std::exchange(acted_, true)) act_();
    return acted_ ? 250ms : std::min<Nanos>(deadline_ - clock_.time() + 1ms, 250ms);
  }

  Clock& clock_;
  std::function<void()> act_;
  std::mutex mutex_;  ///< Guards the next two.
  Nanos deadline_ = latest_time;
  bool acted_ = false;
  std::unique_ptr<Routine> watching_;
};

}  // namespace joulemark::detail::inline base_folder
