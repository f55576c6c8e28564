#pragma once

#include <set>
#include "analysis/tally.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline analysis_folder {

/// What one run contributes for one of its devices.
struct Contribution {
  std::size_t index = 0;  ///< Into Report::devices.
  Nanos from{};
  std::optional<Basis> basis;  ///< Empty if it contributes no energy.
  Joules joules;
  Basis detail = Basis::counter;  ///< These three are as in Verdict.
  double doubt = 0;
  bool has_readings = false;
  Nanos job_from{};
  std::optional<Joules> job_joules;
};

struct RunPlacement {
  std::shared_ptr<const Run> run;
  /// Added to the run's times, gives the time since the recording began.
  Nanos offset{};
  Nanos end{};
  bool crashed = false;
  std::vector<Contribution> devices;
};

struct CallEnergy {
  Nanos start{};
  Nanos length{};
  Joules measured;
  Joules estimated;
};

/// What was spent while one stack was a thread's.
struct StackEnergy {
  Joules measured;
  Joules estimated;
  Seconds seconds{};
};

/// A report, and what it takes to go through its runs again in more detail.
struct Analysis {
  Report report;
  std::vector<RunPlacement> placements;  ///< Parallel to Report::runs.
  /// Parallel to Report::regions: a random sample of each one's calls.
  std::vector<std::vector<CallEnergy>> calls;
  /// On the recording's timeline, until their energy is worked out.
  std::vector<ServedRequest> requests;
  CallTree call_tree;
  std::vector<StackEnergy> stack_energies;  ///< Parallel to its nodes, if there are functions.
};

/// The indices of the plans, in groups that share a clock.
std::vector<std::vector<std::size_t>> by_clock(const Analysis& analysis);
/// The marks of such a group.
Marks marks_of(const Analysis& analysis, const std::vector<std::size_t>& runs);

/// Whether any device in the total was measured. If so, comparisons leave the estimates out.
bool has_measurement(const Report& report);
/// The measured joules if there are any, and otherwise the estimated ones.
std::optional<double> compared_joules(const Report& report);
/// Whether comparisons count the device.
bool is_compared(const DeviceReport& device, bool measured);

/// Where runs overlap on one physical device, each instant is counted once, for the earlier run.
Analysis analyze(const Recording& recording);

struct TalliedRun {
  std::shared_ptr<const Run> run;
  RunTally tally;
};

/// The same for this process's own runs, one after another, which were tallied as they went.
/// GPUs whose ids are `known_unused` are in the total only if these runs are seen to use them.
Analysis analyze(const std::vector<TalliedRun>& runs,
                 const std::set<std::string>& known_unused = {});

}  // namespace joulemark::detail::inline analysis_folder
