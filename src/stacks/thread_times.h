#pragma once

#include <algorithm>
#include <map>

#include "format/stack_file.h"

namespace joulemark::detail::inline stacks_folder {

/// Stands for the threads that came and went between two readings, and the last moments of others.
inline constexpr int unseen_threads = 0;

/// Follows how much CPU time each thread of one process takes, and when they end.
class ThreadTimes {
 public:
  /// What the process took before it was first read counts from `since`; without that, not at all.
  ThreadTimes(int process, std::optional<Nanos> since) : process_(process), read_(since) {}

  /// Returns how many threads were busy since the last time.
  int read(bool has_children, StackWriter& writer);
  void end(StackWriter& writer);

  /// Of all threads, since it is followed.
  [[nodiscard]] Nanos total() const { return total_; }
  /// Whether its threads do much of their work in bursts between short waits. The readings then do
  /// not tell which of a thread's stacks was the running one.
  [[nodiscard]] bool works_in_bursts() const {
    return in_bursts_ > std::max<Nanos>(total_ / 8, 10ms);
  }

 private:
  struct Schedule {
    Nanos worked{};
    Nanos queued{};  ///< Ready, but without a CPU.
    std::int64_t turns = 0;
  };

  int process_;
  std::optional<Nanos> read_;
  std::map<int, Schedule> times_;
  Nanos total_{};
  Nanos in_bursts_{};
  std::optional<Nanos> whole_at_first_;  ///< The process's, which has that of ended threads too.
  std::optional<Nanos> joining_since_;
};

}  // namespace joulemark::detail::inline stacks_folder
