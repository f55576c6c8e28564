#pragma once

#include "regions/cells.h"
#include "regions/series.h"

namespace joulemark::detail::inline regions_folder {

/// The usual power of the updates at which the device did nothing, if there are several.
std::optional<Watts> idle_power(const Series& series);

/// What utilization says of the longest loop in a stretch.
struct LoopContrast {
  std::uint32_t episode = 0;
  double watts = 0;  ///< By how much its marked time draws more than the time between.
};

/// If the device is busy for just as long as the loop is marked, then the time between the marks is
/// idle, and the other way round. Nothing if neither holds, or both do.
std::optional<LoopContrast> contrast_from_utilization(const Series& series, const Cells& cells,
                                                      Watts idle);

}  // namespace joulemark::detail::inline regions_folder
