#pragma once

#include <optional>

#include "analysis/analysis.h"

namespace joulemark::detail::inline functions_folder {

/// Fills in the report's functions, if its runs have stacks. `sensor_window` is as in
/// AttributionOptions.
void split_among_functions(Analysis& analysis, std::optional<Nanos> sensor_window = std::nullopt);

}  // namespace joulemark::detail::inline functions_folder
