#pragma once

#include "meter/history.h"
#include "regions/resolution.h"
#include "regions/stretch_fit.h"

namespace joulemark::detail::inline meter_folder {

/// The energy between two sums of a curve, with its edges interpolated.
DeviceEnergy interpolated_energy(History::Cumulative before, History::Cumulative after,
                                 Nanos length, const SensorTraits& traits);

/// The sensor fit of a stretch of a live run. It serves every window inside that stretch, so that
/// neighbors share out each update in one way.
class WindowFit {
 public:
  /// Windows longer than this gain nothing from a fit.
  static Nanos longest_window(const SensorTraits& traits);
  /// How far before and after a window's start a fit looks.
  static Nanos reach_back(const SensorTraits& traits) { return 80 * traits.pace(); }
  static Nanos reach_ahead(const SensorTraits& traits) { return 3 * longest_window(traits); }

  /// `segments` have no gap between them, and `windows` are all that touch them.
  WindowFit(const Segments& segments, Nanos settled_until, const SensorTraits& traits,
            Marks windows);
  WindowFit(const WindowFit&) = delete;
  WindowFit& operator=(const WindowFit&) = delete;

  [[nodiscard]] bool serves(Nanos start, Nanos end) const { return start >= from_ && end <= to_; }
  [[nodiscard]] DeviceEnergy energy(Nanos start, Nanos end) const;

 private:
  RegionTree tree_;
  Timeline timeline_;
  Calibrator calibrator_;
  StretchFit fit_;
  Nanos from_;
  Nanos to_;
};

}  // namespace joulemark::detail::inline meter_folder
