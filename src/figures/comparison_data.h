#pragma once

#include "base/json_fwd.h"
#include "figures/figure_data.h"

namespace joulemark::detail::inline figures_folder {

/// The keys of `figure_data` that are about the subjects together.
Json comparison_data(const FigureInput& input, const Style& style);

}  // namespace joulemark::detail::inline figures_folder
