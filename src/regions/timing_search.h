#pragma once

#include "regions/prior.h"

namespace joulemark::detail::inline regions_folder {

/// One account of a stretch's readings.
struct Candidate {
  Timing timing;
  Prior prior;
  double deviance = 0;  ///< With all penalties.
  double probability = 1;
};

/// The search for the lag, delay and ramp of one stretch, under one averaging.
///
/// The readings show only the sum of lag and delay, which is called the shift. What the sensor
/// cannot account for is taken to be delay.
class TimingSearch {
 public:
  /// Both must outlive it.
  TimingSearch(const FitModel& model, const SensorTraits& traits, Nanos averaging);

  /// The marks as they are, and no jumps. It is quick, and rules out what fits very badly.
  [[nodiscard]] Candidate rough() const;
  /// The best account with the marks as they are, and those at other timings that may fit.
  [[nodiscard]] std::vector<Candidate> refine(const Candidate& start) const;
  /// An account in which loops make no difference, if it explains the readings as well as they do
  /// under `timing`. Among so many terms, some always fit by chance.
  [[nodiscard]] std::optional<Candidate> plain_if_enough(const Timing& timing) const;
  /// The timings on either side of a candidate's at which the readings begin to fit worse.
  [[nodiscard]] std::vector<Timing> bounds(const Candidate& best) const;

 private:
  struct Scored {
    Timing timing;
    double deviance = 0;
  };

  [[nodiscard]] Timing timing_of(double shift, double ramp) const;
  [[nodiscard]] double penalty(const Timing& timing) const;
  [[nodiscard]] double deviance(const Timing& timing, std::span<const double> variances) const;
  [[nodiscard]] std::vector<double> shifts_to_try() const;
  [[nodiscard]] std::vector<Scored> scan(const Candidate& start) const;
  void polish(Candidate& candidate, bool may_delay) const;
  void descend(Candidate& candidate, double step, bool may_delay) const;

  const FitModel& model_;
  bool queued_;
  // All in seconds.
  double averaging_;
  double doubt_;
  double usual_lag_;
  double lag_room_;  ///< How far from the usual lag another may lie.
  double stride_;    ///< Fine enough that no good shift lies unnoticed between two steps.
  double fine_;      ///< The same for lags, which must tell one short cell from the next.
};

}  // namespace joulemark::detail::inline regions_folder
