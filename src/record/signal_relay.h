#pragma once

#include <deque>
#include <map>
#include <optional>

#include "record/witness.h"

namespace joulemark::detail::inline record_folder {

/// Sees to it that a signal to this process reaches the command once, whether it was sent to this
/// process alone, to its group, or to every process of a job in turn.
class SignalRelay {
 public:
  SignalRelay(const sigset_t& signals, const std::vector<std::string>& command);

  /// Call these just before the command is started, and when it has ended.
  void begin();
  void end();

  /// Holds the signal for a moment, in which the sender may get to the other processes.
  void hold(const siginfo_t& signal, pid_t command);
  [[nodiscard]] std::optional<Nanos> next_due() const;
  /// Lets go of the signals that are due, and returns those that the command has not had.
  std::vector<int> release(pid_t command);

 private:
  struct Held {
    int signal = 0;
    Nanos time{};
    bool wanted = true;
  };

  Witnesses witnesses_;
  Nanos launched_{};
  sigset_t before_launch_{};
  std::deque<Held> held_;
  std::map<int, Nanos> accounted_;  ///< For each signal, the last sighting that had its match.
};

}  // namespace joulemark::detail::inline record_folder
