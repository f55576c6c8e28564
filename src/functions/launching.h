#pragma once

#include <vector>

#include "functions/launch_doubt.h"
#include "functions/sightings.h"
#include "functions/stack_fit.h"

namespace joulemark::detail::inline functions_folder {

/// Gives the time for which one GPU was behind its programs to the stacks that launched the work.
///
/// The ends of stays are blurred, and a millisecond of launching may be worth many of running. So a
/// stay cannot simply get the work within its ends, or a wait would take some of its neighbors'.
/// It is credited with the rate of launching at the times when its stack is known, for its whole
/// length. That is right on average, even for calls of a few samples. Its claims only tell
/// the sensor fit where its power is to be found.
///
/// A GPU draws another power while it runs a stack's work than while that stack runs. So for the
/// fit, each stack has a twin that stands for its work, whose number is higher by the count of
/// stacks.
class Launching {
 public:
  explicit Launching(std::size_t stacks)
      : credits_(stacks), blind_seconds_(stacks), prompt_seconds_(stacks) {}

  /// For one process.
  void add(const std::vector<QueuedWork>& queued, const std::vector<Sighting>& sightings);
  /// Takes the time of that work from other claims, and adds its own. `callers` gains the twins'.
  void merge_into(Claims& claims, std::vector<StackId>& callers);
  /// For a fit of those claims: shares the energy of the work by the credits.
  LaunchShares settle(StackFit& fit) const;

 private:
  struct Spell;

  void claim(const Spell& spell, std::vector<Claim>& claims);
  /// By stack, the joules that look like work, though no launch was seen. `work_watts` is the power
  /// of what was seen.
  [[nodiscard]] std::vector<double> unseen_work(const StackFit& fit, double work_watts) const;

  Claims claims_;  ///< These three are by process.
  Claims blind_;   ///< When the GPU ran work that was launched in a moment.
  Claims prompt_;  ///< When it ran work as soon as that was launched.
  /// These three are by stack, and in seconds of the GPU's time.
  std::vector<LaunchedEnergy> credits_;
  std::vector<double> blind_seconds_;
  std::vector<double> prompt_seconds_;
};

}  // namespace joulemark::detail::inline functions_folder
