#pragma once

#include <span>

#include "analysis/segment.h"
#include "regions/sensor_traits.h"
#include "regions/stairs.h"

namespace joulemark::detail::inline regions_folder {

/// One value that the sensor published: the mean power of a counter's step from `start` to `end`,
/// or a power reading, for which both are the time of the update.
struct Update {
  Nanos start{};
  Nanos end{};
  double watts = 0;
  double slack = 0;  ///< For a step: the seconds by which its true end may be off, either way.
  /// For a power reading that a long average could give only by a fault: by how much it may be off.
  double suspicion = 0;
  std::optional<float> busy;  ///< As Segment::busy.
};

struct Series {
  bool cumulative = true;
  std::vector<Update> updates;
  Nanos from{};  ///< The time that the segments cover.
  Nanos to{};
  Nanos period{};
  bool on_grid = false;  ///< Otherwise each update has only its own readings to place it.
  /// How far the updates' true times may all lie from the recovered ones, either way.
  Nanos doubt{};
  /// Where power readings stand in for a counter, in order.
  std::vector<Interval> bridges;
  bool noisy = false;  ///< As in SensorTraits.
  bool froze = false;  ///< Some of its holes are where the readings stood still.
  double mean_watts = 0;
  double peak_watts = 0;
  double least_watts = 0;

  /// Whether updates are missing between one and the one before it.
  [[nodiscard]] bool hole_before(std::size_t update) const {
    return updates[update].end - updates[update - 1].end > period * 8 / 5;
  }
  [[nodiscard]] bool has_holes() const;
  [[nodiscard]] bool has_suspects() const {
    return std::ranges::any_of(updates, [](const Update& update) { return update.suspicion > 0; });
  }
  /// Those that were published in an interval.
  [[nodiscard]] std::span<const Update> between(Interval interval) const;
};

/// Recovers the sensor's own updates from segments that have no gap between them.
///
/// A change is seen only at the next reading, but updates lie on a regular grid, so together the
/// changes place each update far more exactly. Updates that repeat a value lie on the same grid,
/// and those that no reading saw are left out.
Series recover_updates(std::span<const Segment> segments, const SensorTraits& traits);

}  // namespace joulemark::detail::inline regions_folder
