#pragma once

#include <optional>

#include "pipeline/relaxation.h"

namespace joulemark::detail::inline pipeline_folder {

struct PlannedOperation {
  Operation operation;
  int gpu = 0;
  int megahertz = 0;
  Nanos start{};
  Nanos time{};
};

/// All joules are of whole GPUs, with their waiting, until the deadline.
struct PipelinePlan {
  int gpus = 0;
  Nanos deadline{};
  Nanos time{};  ///< When the last operation ends.
  Joules joules;
  Joules bound;                              ///< No plan can use less.
  std::vector<PlannedOperation> operations;  ///< By GPU, in order.
  /// With every operation at its highest clock. If that ends after the deadline, so do its joules.
  Nanos full_clocks_time{};
  Joules full_clocks_joules;
  /// That bound against the deadline, from the shortest one to that of the least energy.
  std::vector<FrontierPoint> frontier;
};

/// `blocking` is what a GPU draws while it waits. The default deadline is the time at the highest
/// clocks. Throws Error if the schedule cannot run, or not within the deadline.
PipelinePlan plan_pipeline(const PipelineProfile& profile, const Schedule& schedule, Watts blocking,
                           std::optional<Nanos> deadline);

}  // namespace joulemark::detail::inline pipeline_folder
