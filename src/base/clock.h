#pragma once

#include <condition_variable>
#include <functional>
#include <memory>

#include "base/time.h"

namespace joulemark::detail::inline base_folder {

/// Work that is done again and again in the background. Destroying it waits for the current turn.
class Routine {
 public:
  virtual ~Routine() = default;
  /// Has the next turn come at once. It never waits.
  virtual void wake() = 0;
  /// Ends it. A turn that is still going at `deadline` is left to itself.
  virtual void stop(Nanos deadline) = 0;
};

/// Time, and every way of waiting for it. Tests pass a clock that they drive, on which routines
/// take their turns while the test waits, so that an hour takes milliseconds and needs no thread.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Nanos time() const = 0;
  /// How long the machine has been suspended since it booted.
  [[nodiscard]] virtual Nanos suspended() const = 0;
  /// The CPU time of the calling thread.
  [[nodiscard]] virtual Nanos worked() const = 0;

  virtual void sleep(Nanos length) = 0;
  /// As `condition_variable::wait_for`.
  virtual bool wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                    Nanos patience, const std::function<bool()>& done) = 0;
  /// `turn` returns the time until the next one, which may come early, or up to `leeway` late.
  /// Throws std::system_error if there is no thread to be had.
  [[nodiscard]] virtual std::unique_ptr<Routine> repeat(std::function<Nanos()> turn,
                                                        Nanos leeway) = 0;
};

/// Its time is `now()`, and each routine has a thread that takes none of the host program's
/// signals.
Clock& system_clock();

}  // namespace joulemark::detail::inline base_folder
