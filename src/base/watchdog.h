#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "base/doorbell.h"
#include "base/process.h"
#include "base/thread.h"

namespace joulemark::detail {

/// Calls a function on a thread of its own, within a quarter of a second after a deadline.
class Watchdog {
 public:
  explicit Watchdog(std::function<void()> act) : act_(std::move(act)) {}
  ~Watchdog() {
    if (process_.inherited()) std::ignore = thread_.release();  // A forked child has no threads.
    stopping_.ring();
    if (thread_) thread_->join();
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  void arm(Nanos deadline) {
    if (!thread_) thread_ = std::make_unique<std::thread>(background_thread([this] { watch(); }));
    const std::lock_guard lock(mutex_);
    deadline_ = deadline;
  }

  /// Returns whether it has acted. From now on, it is not acting.
  bool disarm() {
    const std::lock_guard lock(mutex_);
    deadline_ = latest_time;
    return std::exchange(acted_, false);
  }

 private:
  void watch() {
    for (; stopping_.rings() == 0; stopping_.sleep(0, 250ms)) {
      const std::lock_guard lock(mutex_);
      if (now() > deadline_ && !std::exchange(acted_, true)) act_();
    }
  }

  std::function<void()> act_;
  OwningProcess process_;
  std::mutex mutex_;  ///< Guards the next two.
  Nanos deadline_ = latest_time;
  bool acted_ = false;
  Doorbell stopping_;
  std::unique_ptr<std::thread> thread_;
};

}  // namespace joulemark::detail
