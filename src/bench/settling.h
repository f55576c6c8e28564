#pragma once

#include "bench/gauge.h"

// Waiting for a machine to come to rest. Every wait has a limit.
namespace joulemark::detail::inline bench_folder {

/// What the machine draws and holds while no command runs.
struct Rest {
  std::optional<Watts> counted;  ///< By each of the gauge's bases.
  std::optional<Watts> read;
  double gpu_memory = 0;
  bool measured = false;
  bool steady = true;
  bool busy = false;  ///< A GPU was at work all the same.
  RunTally from;      ///< The readings behind it.
  RunTally to;

  /// The same for the devices of that run whose ids are not `left_out`.
  [[nodiscard]] Rest without(const Header& header, const std::set<std::string>& left_out) const;
};

/// A quick look.
Rest glance_at_rest(const Gauge& gauge);
/// Waits, for at most `patience`, until the power holds steady, and then measures it.
Rest measure_rest(const Gauge& gauge, Nanos patience);

struct Settling {
  Nanos time{};                ///< Until it came to rest, or until the wait ended.
  Level level;                 ///< At the end of the wait.
  std::string obstacle;        ///< What had not settled by then; empty if all had.
  std::optional<Watts> watts;  ///< At which it came to rest.
};

/// Waits, for at most `patience`, until power and GPU memory are back at rest. Calls `waiting` now
/// and then.
Settling settle(const Gauge& gauge, const Rest& rest, Nanos patience,
                const std::function<void(Nanos)>& waiting);

}  // namespace joulemark::detail::inline bench_folder
