#pragma once

#include <span>

#include "analysis/segment.h"

namespace joulemark::detail {

/// What is known about a sensor before looking at its readings.
struct SensorTraits {
  /// Its segments are steps of a cumulative count, and not integrated power readings.
  bool cumulative = true;
  Nanos period{};    ///< Between updates; 0 if unknown.
  Nanos interval{};  ///< Between our readings.
  std::optional<Nanos> window;
  /// The least by which two regions' power may be expected to differ.
  Watts swing;
  /// Its power does not vary within a segment, so there is nothing to fit.
  bool constant = false;

  static SensorTraits of(const Header& header, std::size_t device, Method basis);

  /// The expected time between two new values.
  [[nodiscard]] Nanos pace() const;
};

/// One value that the sensor published: the mean power of a counter's step from `start` to `end`,
/// or a power reading, for which both are the time of the update.
struct Update {
  Nanos start{};
  Nanos end{};
  double watts = 0;
  double slack = 0;  ///< For a step: the seconds by which its true end may be off, either way.
};

struct Series {
  bool cumulative = true;
  std::vector<Update> updates;
  Nanos from{};  ///< The time that the segments cover.
  Nanos to{};
  Nanos period{};
  /// How far the updates' true times may all lie from the recovered ones, either way.
  Nanos doubt{};
  double mean_watts = 0;
  double peak_watts = 0;
};

/// Recovers the sensor's own updates from segments that have no gap between them.
///
/// A change is seen only at the next reading, but updates lie on a regular grid, so together the
/// changes place each update far more exactly. Updates that repeat a value lie on the same grid.
Series recover_updates(std::span<const Segment> segments, const SensorTraits& traits);

}  // namespace joulemark::detail
