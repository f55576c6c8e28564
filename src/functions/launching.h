#pragma once

#include <vector>

#include "functions/stack_fit.h"

namespace joulemark::detail::inline functions_folder {

/// A stack's part of the energy of launched work.
struct LaunchedEnergy {
  double joules = 0;
  double variance = 0;  ///< From the chance of where samples fell.
  double drift = 0;     ///< What it would gain if samples were a little later than they say.

  void operator+=(const LaunchedEnergy& other) {
    joules += other.joules;
    variance += other.variance;
    drift += other.drift;
  }
};

/// Gives the time for which one GPU was behind its programs to the stacks that launched the work.
///
/// The ends of stays are blurred, and a millisecond of launching may be worth many of running. So a
/// stay cannot simply get the work within its ends, or a wait would take some of its neighbors'.
/// It is credited with the rate of launching at the times when its stack is known, for its whole
/// length. That is right on average, even for calls that most samples miss. Its claims only tell
/// the sensor fit where its power is to be found.
///
/// A GPU draws another power while it runs a stack's work than while that stack runs. So for the
/// fit, each stack has a twin that stands for its work, whose number is higher by the count of
/// stacks.
class Launching {
 public:
  explicit Launching(std::size_t stacks) : credits_(stacks) {}

  /// One process's work, and the claims that it would have if it were alone and nothing were
  /// queued.
  void add(const std::vector<QueuedWork>& queued, const Claims& leading);
  /// Takes the time of that work from other claims, and adds its own. `callers` gains the twins'.
  void merge_into(Claims& claims, std::vector<StackId>& callers);
  /// For a fit of those claims: shares the energy of the work by the credits. It returns the
  /// shares, by stack.
  std::vector<LaunchedEnergy> settle(StackFit& fit) const;
  /// Of the fit's energy that looks like work, the part whose launch was seen. The rest is on other
  /// streams, in programs without beacons, or was launched too quickly.
  [[nodiscard]] double seen_part(const StackFit& fit) const;

 private:
  /// The joules and seconds of all twins.
  [[nodiscard]] std::pair<double, double> work_in(const StackFit& fit) const;

  /// In seconds of the GPU's time, and otherwise as LaunchedEnergy.
  struct Credit {
    double seconds = 0;
    double variance = 0;
    double drift = 0;
  };

  Claims claims_;                ///< By process.
  std::vector<Credit> credits_;  ///< By stack.
};

}  // namespace joulemark::detail::inline functions_folder
