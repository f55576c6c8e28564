#pragma once

#include <functional>

#include "analysis/profile.h"

namespace joulemark::detail {

/// One device over a stretch of time.
struct SampleRow {
  const DeviceReport& device;
  const Status& status;
  Seconds start;
  Seconds length;
  std::optional<Method> method;  ///< This and `joules` are empty for a gap.
  std::optional<Joules> joules;
};

/// Visits each segment and each gap of a report that has a source, with its run.
void for_each_sample(const Report& report,
                     const std::function<void(const SampleRow&, const RunPlan&)>& visit);

}  // namespace joulemark::detail
