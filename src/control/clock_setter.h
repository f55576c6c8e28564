#pragma once

#include <deque>

#include "base/clock.h"
#include "control/lease_client.h"

namespace joulemark::detail::inline control_folder {

/// Changes a held GPU's clock on a thread of its own, because a change takes milliseconds. Only the
/// latest wish counts. After a failure it changes nothing more.
class ClockSetter {
 public:
  struct Change {
    int megahertz = 0;
    Nanos at{};
  };

  /// The lease is of one GPU's clock, and must outlive it.
  ClockSetter(LeaseClient& lease, Clock& clock);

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
  Nanos work();

  Clock& clock_;
  LeaseClient& lease_;
  mutable std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable changed_;
  int current_ = 0;  ///< Zero until one is set.
  int wanted_ = 0;
  std::optional<Change> then_;
  std::deque<Nanos> delays_;
  std::optional<Error> failure_;
  std::unique_ptr<Routine> working_;
};

}  // namespace joulemark::detail::inline control_folder
