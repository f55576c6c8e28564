#pragma once

#include "analysis/tally.h"

namespace joulemark::detail {

/// What one run contributes for one of its devices.
struct Contribution {
  std::size_t index = 0;  ///< Into Report::devices.
  Nanos from{};
  std::optional<Method> basis;  ///< Empty if it contributes no energy.
  Joules joules;
};

struct RunPlan {
  std::shared_ptr<const Run> run;
  /// Added to the run's times, gives the time since the recording began.
  Nanos offset{};
  Nanos end{};
  bool crashed = false;
  std::vector<Contribution> devices;
};

/// A report, and what it takes to go through its runs again in more detail.
struct Profile {
  Report report;
  std::vector<RunPlan> plans;  ///< Parallel to Report::runs.
};

/// Where runs overlap on one physical device, each instant is counted once, for the earlier run.
Profile analyze(const Recording& recording);

struct TalliedRun {
  std::shared_ptr<const Run> run;
  RunTally tally;
};

/// The same for this process's own runs, one after another, which were tallied as they went.
Profile analyze(const std::vector<TalliedRun>& runs);

}  // namespace joulemark::detail
