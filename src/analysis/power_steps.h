#pragma once

#include <functional>

#include "analysis/analysis.h"

namespace joulemark::detail::inline analysis_folder {

/// A device's power over a short stretch, as it is best shown.
struct PowerStep {
  std::size_t device = 0;  ///< Into Report::devices.
  Nanos start{};           ///< Since the recording began.
  Nanos end{};
  Watts watts;
  const Status& status;
};

/// Visits each device's steps, in order within each run. Time without a step is a gap.
///
/// These are for pictures and peaks, and not for adding up. The time of a counter's update is known
/// only roughly, so a single step of it seems to swing by a tenth at steady power. Power readings
/// are used where a device has them, if `from_readings`, and otherwise several steps are taken
/// together.
void for_each_power_step(const Report& report, const std::function<void(const PowerStep&)>& visit,
                         bool from_readings = true);

/// From the recording's beginning to the end of its last run.
Nanos extent_of(const Report& report);

}  // namespace joulemark::detail::inline analysis_folder
