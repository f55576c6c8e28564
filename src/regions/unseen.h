#pragma once

#include "regions/series.h"
#include "regions/stairs.h"
#include "regions/uncertainty.h"

namespace joulemark::detail::inline regions_folder {

/// The error from loads that the readings cannot show, however well a model fits them.
///
/// A load that keeps step with the updates looks steady. Its mean is misread if the sensor is blind
/// for a part of each period, and its cycles are cut unevenly by a region's edges in any case.
/// `intervals` are the region's, `watts` is its mean power, and `blind` is as blind_part.
Uncertainty unseen_load(const Series& series, std::span<const Interval> intervals, double watts,
                        double blind);

}  // namespace joulemark::detail::inline regions_folder
