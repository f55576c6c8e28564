#pragma once

#include "report/style.h"

namespace joulemark::detail::inline report_folder {

/// What was measured, and for how long.
std::string headline(const Report& report);
/// A row for each device, then the totals, and then the GPUs that the job did not use.
Table device_table(const Report& report, const Style& style);
/// Utilization, memory, heat and clocks, without headings.
Table usage_table(const Report& report);
/// The facility's energy, the carbon and the cost, without headings.
Table footprint_table(const Report& report, const Style& style);

/// The report for people. A run that `is_tuned` gets no advice to tune it.
std::string summary(const Report& report, const Style& style, bool is_tuned = false);

}  // namespace joulemark::detail::inline report_folder
