#pragma once

#include "regions/call_sample.h"
#include "regions/tuning.h"

namespace joulemark::detail {

/// What one device spent on one path.
struct Share {
  Joules joules;  ///< While it was open.
  Joules own;     ///< While it was innermost. For path 0, the unmarked rest.
  Seconds covered{};
  Uncertainty error;
  /// From fits under rival timings: how much `joules` they were compared on, and how far they
  /// strayed.
  double compared = 0;
  double strayed = 0;
};

/// Splits one device's energy among the regions, a block of time after another, so that memory
/// stays flat and time grows linearly.
class DeviceFit {
 public:
  /// Only energy between `from` and `to` is booked. What lies around that still informs the fit.
  /// If there are `calls`, each gets this device's part.
  DeviceFit(const Timeline& timeline, const SensorTraits& traits, Nanos from, Nanos to,
            std::optional<CallSample::Pass> calls);

  void add(const Segment& segment);
  /// Makes the shares add up to `measured`, and returns those of the paths that it met.
  std::unordered_map<PathId, Share> finish(Joules measured);

  /// The averaging window, whether known or inferred; nothing for a counter.
  [[nodiscard]] std::optional<Nanos> window() const;
  /// The time between the sensor's updates.
  [[nodiscard]] Nanos period() const { return period_; }

 private:
  void fit_until(Nanos until);
  void split_by_time(Nanos from, Nanos to);
  void fit_block(Nanos from, Nanos to);
  void book(StateId state, Joules joules, Seconds time);
  /// The parts of an exposure, for each path that is open in them.
  std::unordered_map<PathId, Exposure> by_path(const Design& design, const Exposure& whole);
  void book_errors(const Design& design, const Posterior& posterior, const Prior& prior,
                   const std::unordered_map<PathId, Exposure>& exposures);
  void compare_rivals(const Series& series, const Tuning& tuning, Nanos from, Nanos to,
                      const std::unordered_map<PathId, Joules>& chosen);

  const Timeline& timeline_;
  SensorTraits traits_;
  Nanos from_;
  Nanos to_;
  Nanos period_;
  Nanos margin_;
  std::optional<CallSample::Pass> calls_;
  Segments buffer_;
  Nanos done_ = Nanos::min();
  std::size_t blocks_ = 0;
  std::optional<Tuning> tuning_;
  std::unordered_map<PathId, Share> shares_;
  std::vector<PathId> paths_;
};

}  // namespace joulemark::detail
