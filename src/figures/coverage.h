#pragma once

#include "analysis/analysis.h"

namespace joulemark::detail::inline figures_folder {

/// For each of the `paths`, the part of each bin of time for which that region was open. The bins
/// are `count`, of equal `width`, from the recording's beginning.
std::vector<std::vector<double>> coverage(const Analysis& analysis,
                                          const std::vector<std::string>& paths, Nanos width,
                                          std::size_t count);

}  // namespace joulemark::detail::inline figures_folder
