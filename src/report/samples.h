#pragma once

#include <functional>

#include "analysis/analysis.h"

namespace joulemark::detail::inline report_folder {

/// One device over a stretch of time.
struct SegmentRow {
  const DeviceReport& device;
  const Status& status;
  Seconds start;
  Seconds length;
  std::optional<Method> method;  ///< This and `joules` are empty for a gap.
  std::optional<Joules> joules;
};

/// Visits each segment and each gap of a report that has a source, with its run.
void for_each_sample(const Report& report,
                     const std::function<void(const SegmentRow&, const RunPlacement&)>& visit);

}  // namespace joulemark::detail::inline report_folder
