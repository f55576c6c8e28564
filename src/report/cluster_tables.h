#pragma once

#include "report/style.h"

// Tables for a job among others, and for one on many hosts. Each is empty where it does not apply.
namespace joulemark::detail::inline report_folder {

Table share_table(const Report& report, const Style& style);
Table rank_table(const Report& report, const Style& style);

/// The report's devices; or if there are many, each one summed with its like on the other hosts.
std::vector<DeviceReport> shown_devices(const Report& report);

}  // namespace joulemark::detail::inline report_folder
