#pragma once

#include <functional>

#include "analysis/analysis.h"
#include "analysis/energy_curve.h"

namespace joulemark::detail::inline analysis_folder {

/// `device` is an index into the run's own devices.
using SegmentVisitor = std::function<void(std::size_t device, const Segment&, const Status&)>;

/// Goes through a run again, and visits the segments of the curves that its report used. Each
/// device's come in order. They are not cut to the run: some lie before or after it.
void visit_segments(const RunPlacement& placement, const SegmentVisitor& visit,
                    Purpose purpose = Purpose::totals);

}  // namespace joulemark::detail::inline analysis_folder
