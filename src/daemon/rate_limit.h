#pragma once

#include <algorithm>

#include "base/time.h"

namespace joulemark::detail::inline daemon_folder {

/// Allows so many events a second, after a burst.
class RateLimit {
 public:
  RateLimit(int per_second, int burst) : cost_(Nanos(1s) / per_second), credit_(burst * cost_) {}

  /// How long an event would have to wait.
  [[nodiscard]] Nanos wait(Nanos time) const { return std::max(paid_until_ - credit_ - time, 0ns); }

  /// The same, and counts the event.
  Nanos take(Nanos time) {
    const Nanos length = wait(time);
    paid_until_ = std::max(paid_until_, time) + cost_;
    return length;
  }

 private:
  Nanos cost_;
  Nanos credit_;
  Nanos paid_until_{};
};

}  // namespace joulemark::detail::inline daemon_folder
