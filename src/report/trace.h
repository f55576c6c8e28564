#pragma once

#include <functional>

#include "joulemark/report.h"

namespace joulemark::detail::inline report_folder {

/// Streams the report in Chrome's trace event format, which Perfetto opens: counter tracks for each
/// device, and a slice for each call of a region.
void write_trace(const Report& report, const std::function<void(std::string_view)>& write);

}  // namespace joulemark::detail::inline report_folder
