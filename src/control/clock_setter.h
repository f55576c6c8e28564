#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "control/lease_client.h"

namespace joulemark::detail {

/// Changes a held GPU's clock on a thread of its own, because a change takes milliseconds. Only the
/// latest wish counts. After a failure it changes nothing more.
class ClockSetter {
 public:
  struct Change {
    int megahertz = 0;
    Nanos at{};
  };

  /// The holder is of one GPU's clock.
  explicit ClockSetter(LeaseClient lease);
  ~ClockSetter() { stop(); }
  ClockSetter(const ClockSetter&) = delete;
  ClockSetter& operator=(const ClockSetter&) = delete;

  /// Returns at once. The change `then` begins at its time, unless another call comes first.
  void set(int megahertz, std::optional<Change> then = std::nullopt);
  /// Waits until the clock is the one that was set, for at most a second.
  void settle();
  /// How long the latest changes took.
  [[nodiscard]] Nanos delay() const;
  /// Throws the Error of a change that failed.
  void check() const;
  /// Returns once the clock is unlocked. Throws Error.
  void release();

 private:
  void work();
  void stop();

  LeaseClient lease_;
  mutable std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable changed_;
  int current_;
  int wanted_;
  std::optional<Change> then_;
  std::deque<Nanos> delays_;
  std::optional<Error> failure_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace joulemark::detail
