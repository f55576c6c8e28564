#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "base/time.h"

namespace joulemark::detail::inline base_folder {

/// A sleep that another thread can cut short. It takes one system call where a condition variable
/// takes two, which is a fifth of all that an idle sampler does.
class Doorbell {
 public:
  [[nodiscard]] std::uint32_t rings() const { return rings_.load(); }

  void ring() {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// Returns at once if it has rung since `rings()` gave `seen`. It may also return early.
  void sleep(std::uint32_t seen, Nanos length) const {
    if (length <= 0ns) return;
    const timespec limit = as_timespec(length);
    syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, seen, &limit);
  }

 private:
  std::atomic<std::uint32_t> rings_ = 0;
  static_assert(sizeof rings_ == 4);
};

}  // namespace joulemark::detail::inline base_folder
