#pragma once

#include "joulemark/report.h"

namespace joulemark::detail::inline footprint_folder {

/// Takes an option's long name and its value as typed. False if there is no such option. Throws
/// UsageError for a bad value.
bool set_rate(Rates& rates, std::string_view name, std::string_view value);

/// Throws now what `with_footprint` would throw, so that no work is wasted.
void check_rates(const Rates& rates);

}  // namespace joulemark::detail::inline footprint_folder
