#pragma once

#include <algorithm>
#include <vector>

#include "model/recording.h"

namespace joulemark::detail::inline analysis_folder {

/// Energy spent over a stretch of time. A curve is a sequence of them, in order and without
/// overlap. Time that no segment covers is a gap.
struct Segment {
  Nanos start{};
  Nanos end{};
  Joules joules;
  Method method = Method::counter;
  /// For a counter: how far its true update may lie on either side of `end`.
  Nanos slack{};
  /// For power readings: the one taken at `end`.
  Watts reading;
  /// The device's latest utilization, from 0 to 1.
  std::optional<float> busy;

  [[nodiscard]] Nanos length() const { return end - start; }
  /// For power readings: the one taken at `start`, which the trapezoid gives away.
  [[nodiscard]] Watts first_reading() const { return joules * 2 / length() - reading; }

  /// The part between two times, at the same mean power. Its length is zero if there is none.
  [[nodiscard]] Segment within(Nanos from, Nanos to) const {
    Segment part = *this;
    part.start = std::max(start, from);
    part.end = std::max(part.start, std::min(end, to));
    if (part.length() != length()) part.joules = joules * (Seconds(part.length()) / length());
    return part;
  }
};

using Segments = std::vector<Segment>;

/// What went wrong while a curve was made.
struct Incidents {
  std::uint64_t rejected = 0;  ///< Physically impossible readings.
  std::uint64_t resets = 0;    ///< Falls of a counter that no wrap explains.
  Nanos longest_stall{};       ///< The longest that a counter stood still before moving again.
  bool moved = false;          ///< Whether the counter ever changed.
};

}  // namespace joulemark::detail::inline analysis_folder
