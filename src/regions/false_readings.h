#pragma once

// Power readings that are possible, but that the readings around them speak against.

#include "regions/series.h"

namespace joulemark::detail::inline regions_folder {

/// Where values last for several readings, one that lasts for a single reading is no update.
Segments without_blips(std::span<const Segment> segments);

/// Whether steady power is seen to read a little differently at every update.
bool shows_noise(std::span<const Update> updates);

/// Turns a value that stands still amid restless ones into a hole: the sensor had frozen.
/// Returns how many updates that takes out.
std::size_t drop_frozen(std::vector<Update>& updates, bool noisy);

/// Marks lone spikes, and values that stood still before a change of `jump` watts or more.
void find_suspects(std::vector<Update>& updates, double jump);

}  // namespace joulemark::detail::inline regions_folder
