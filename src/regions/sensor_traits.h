#pragma once

#include "analysis/segment.h"

namespace joulemark::detail::inline regions_folder {

/// What is known about a sensor and its device before looking at the readings.
struct SensorTraits {
  /// A time that its power readings may average.
  struct Averaging {
    Nanos length{};
    /// How much better the readings must fit it than the likeliest, as a deviance.
    double penalty = 0;
  };

  /// The penalty from which an averaging is one that this sensor is not known to have.
  static constexpr double unusual = 30;

  /// Its segments are steps of a cumulative count, and not integrated power readings.
  bool cumulative = true;
  Nanos period{};    ///< Between updates; 0 if unknown.
  Nanos interval{};  ///< Between our readings.
  Nanos trail{};     ///< By which its power readings are known to be behind.
  /// The likeliest first. There is one if it is known, and a counter's has no length.
  std::vector<Averaging> averagings{{}};
  /// The least by which two regions' power may be expected to differ.
  Watts swing;
  std::optional<Watts> limit;
  std::optional<Watts> rated;  ///< The highest limit of any card with such a name.
  std::optional<Watts> idle;   ///< Known once the readings have shown it.
  bool noisy = false;  ///< Its power readings have been seen to change even at steady power.
  /// The device works through a queue, so that its power may follow the marks late.
  bool queued = false;
  /// Its power does not vary within a segment, so there is nothing to fit.
  bool constant = false;

  /// An `averaging` replaces whatever is known about that of power readings.
  static SensorTraits of(const Header& header, std::size_t device, Basis basis,
                         std::optional<Nanos> averaging = std::nullopt);

  /// The expected time between two new values.
  [[nodiscard]] Nanos pace() const;
  [[nodiscard]] Nanos longest_averaging() const;
  /// The error of a segment's energy, if it spans a hole in the power readings.
  [[nodiscard]] Joules hole_error(const Segment& segment) const;
};

/// How often most sensors of power update.
inline constexpr Nanos usual_period = 100ms;

/// The part of the time that power readings do not see.
inline double blind_part(Seconds averaging, Seconds period) {
  return std::max(1 - averaging / period, 0.0);
}
/// By what part the power of that time may be misjudged, however long a region lasts.
inline constexpr double blind_error = 0.02;

}  // namespace joulemark::detail::inline regions_folder
