#pragma once

#include <cmath>
#include <vector>

namespace joulemark::detail::inline functions_folder {

/// What beacons say of some stacks' part of a GPU's energy, in joules.
struct LaunchedEnergy {
  double joules = 0;      ///< Of the work that they were seen to launch.
  double unlaunched = 0;  ///< What the GPU spent beside such work, while they ran or waited.
  double variance = 0;    ///< From the chance of where samples fell.
  double drift = 0;       ///< What they would gain if samples were a little later than they say.
  double contested = 0;   ///< Other threads may have launched this part.
  double guessed = 0;     ///< Any other stack may have launched this part.

  void operator+=(const LaunchedEnergy& other) {
    joules += other.joules;
    unlaunched += other.unlaunched;
    variance += other.variance;
    drift += other.drift;
    contested += other.contested;
    guessed += other.guessed;
  }
};

struct LaunchShares {
  /// Of a function's joules, given the sum of its stacks. The energy of all is known, so the error
  /// is that of its part, and is small for a function that nearly all stacks are within.
  [[nodiscard]] double variance_of(const LaunchedEnergy& inside) const {
    const double part = inside.joules / all.joules;
    const double outside = 1 - (inside.joules + inside.unlaunched) / (all.joules + all.unlaunched);
    const double adrift = unexplained + all.guessed - inside.guessed;
    return std::pow(1 - part, 2) * inside.variance +
           part * part * (all.variance - inside.variance) +
           std::pow(inside.drift - part * all.drift, 2) + std::pow(inside.contested, 2) +
           std::pow(outside * inside.guessed, 2) + adrift * adrift * part * (1 - part);
  }

  std::vector<LaunchedEnergy> by_stack;  ///< Empty if no launch was seen.
  LaunchedEnergy all;
  /// Work that the samples do not account for, as when a brief call launches a long kernel. It is
  /// spread over all launchers.
  double unexplained = 0;
  /// Of the energy that looks like work, the part whose launcher is known.
  double known_part = 0;
};

}  // namespace joulemark::detail::inline functions_folder
