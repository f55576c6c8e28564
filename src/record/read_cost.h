#pragma once

#include <algorithm>

#include "base/time.h"

namespace joulemark::detail::inline record_folder {

/// The CPU time that one read of a sensor takes. A driver may spin for milliseconds.
class ReadCost {
 public:
  /// Timing a read costs a system call, so that begins only once one has been slow.
  [[nodiscard]] bool watched() const { return watched_; }
  void watch() { watched_ = true; }

  /// Returns whether `usual` has a new value.
  bool add(Nanos worked) {
    sum_ += worked;
    longest_ = std::max(longest_, worked);
    if (++count_ < wanted_) return false;
    // The longest may have met cold caches or a page fault.
    const Nanos mean = (sum_ - longest_) / (count_ - 1);
    const bool slow = mean >= negligible;
    *this = {slow, slow ? mean : 0ns, slow ? std::min(2 * wanted_, 32) : fewest};
    return true;
  }
  [[nodiscard]] Nanos usual() const { return usual_; }

  ReadCost() = default;
  static constexpr Nanos negligible = 100us;

 private:
  static constexpr int fewest = 3;

  ReadCost(bool watched, Nanos usual, int wanted)
      : watched_(watched), usual_(usual), wanted_(wanted) {}

  bool watched_ = false;
  Nanos usual_{};
  int wanted_ = fewest;
  int count_ = 0;
  Nanos sum_{};
  Nanos longest_{};
};

}  // namespace joulemark::detail::inline record_folder
