#pragma once

#include <unordered_map>

#include "regions/call_reservoir.h"
#include "regions/crowd_sweep.h"
#include "regions/stretch_fit.h"

namespace joulemark::detail::inline regions_folder {

/// What one device spent on one path.
struct PathEnergy {
  Joules joules;  ///< While it was open.
  Joules self;    ///< While it was innermost. For path 0, the unmarked rest.
  Seconds covered{};
  Uncertainty error;
};

/// Splits one device's energy among the regions, a block of time after another, so that memory
/// stays flat and time grows linearly.
class DeviceFit {
 public:
  /// Only energy between `from` and `to` is booked. What lies around that still informs the fit.
  /// If there are `calls`, each gets this device's part.
  /// `calibrator` must outlive it.
  DeviceFit(const Timeline& timeline, Calibrator& calibrator, Nanos from, Nanos to,
            std::optional<CallReservoir::Pass> calls);

  void add(const Segment& segment);

  /// If set, it is told each stretch of time that is booked, in order, with a function that gives
  /// the energy between two times within it. Those are not yet scaled as by `finish`.
  std::function<void(Nanos, Nanos, const std::function<Joules(Nanos, Nanos)>&)> observer;
  /// Makes the paths add up to `measured`, and returns those that it met.
  std::unordered_map<PathId, PathEnergy> finish(Joules measured);

  /// What a power reading averages, whether known or inferred; nothing for a counter.
  [[nodiscard]] std::optional<Nanos> averaging() const;
  /// The time between the sensor's updates.
  [[nodiscard]] Nanos period() const { return period_; }
  [[nodiscard]] bool froze() const { return froze_; }

 private:
  /// A path's part of one block.
  struct Presence {
    std::vector<Interval> intervals;
    Joules joules;
    double seconds = 0;
  };

  /// A path's errors in the last block for which they were worked out, for each of its joules.
  struct Rates {
    Joules joules;  ///< Of the block that `doubt` comes from.
    Uncertainty uncertainty;
    Uncertainty doubt;
  };

  [[nodiscard]] const SensorTraits& traits() const { return calibrator_.traits(); }
  void fit_until(Nanos until);
  void split_by_time(Nanos from, Nanos to);
  void fit_block(Nanos from, Nanos to);
  void book_calls(Nanos from, Nanos to, const std::function<Joules(Nanos, Nanos)>& joules);
  void book(StateId state, Joules joules, Seconds time);
  void sweep_crowd(const StretchFit& fit, Interval part);
  std::unordered_map<PathId, CrowdSweep::Part> book_crowds();
  void add_crowds(const StretchFit& fit, std::unordered_map<PathId, Presence>& presences);
  void book_hole(const Segment& segment);
  void book_errors(const StretchFit& fit, const std::unordered_map<PathId, Presence>& presences);

  const Timeline& timeline_;
  Calibrator& calibrator_;
  CrowdSweep crowd_;
  Nanos from_;
  Nanos to_;
  Nanos period_;
  Nanos margin_;
  bool froze_ = false;
  std::optional<CallReservoir::Pass> calls_;
  Segments buffer_;
  Nanos done_ = Nanos::min();
  std::unordered_map<PathId, PathEnergy> energies_;
  std::unordered_map<PathId, Rates> rates_;
  std::vector<PathId> paths_;
};

}  // namespace joulemark::detail::inline regions_folder
