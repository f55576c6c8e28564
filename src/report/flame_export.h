#pragma once

#include <string>

#include "joulemark/report.h"

namespace joulemark::detail::inline report_folder {

// The energy of a report's functions, or else of its regions, for other viewers. Both throw Error
// if it has neither.

/// speedscope's JSON, with joules for weights.
std::string speedscope_profile(const Report& report);

/// pprof's protocol buffer, in whole microjoules.
std::string pprof_profile(const Report& report);

}  // namespace joulemark::detail::inline report_folder
