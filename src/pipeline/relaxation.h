#pragma once

#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_folder {

/// The clocks worth choosing for an operation, fastest first. Each is slower and cheaper than the
/// one before. Their joules are less what the GPU would have drawn while waiting for that time.
using Choices = std::vector<ClockPoint>;

struct FrontierPoint {
  Nanos time{};
  Joules joules;
};

struct Relaxation {
  /// The corners of the least sum of joules against the deadline, shortest first.
  std::vector<FrontierPoint> frontier;
  /// At the deadline that was asked for, the time that each operation may take.
  std::vector<Nanos> times;
};

/// Plans as if an operation could mix two clocks, which is a linear program and bounds all real
/// plans. There are choices for each node, and the deadline can be met.
Relaxation relax(const OperationGraph& graph, const std::vector<const Choices*>& choices,
                 Nanos deadline);

}  // namespace joulemark::detail::inline pipeline_folder
