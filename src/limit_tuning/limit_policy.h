#pragma once

#include "control/step_totals.h"
#include "joulemark/optimize.h"

namespace joulemark::detail::inline limit_tuning_folder {

/// For a driver to apply a limit, and for the clocks to follow.
inline constexpr Seconds settling_time{0.3};

struct Pacing {
  int wait_steps = 1;
  int warmup_steps = 10;
  int measured_steps = 40;
  Seconds shortest_probe{1};  ///< For the sensor.
};

/// What a loop does next: it sets the limit, and runs these steps, one kind after another.
struct ProbeSchedule {
  Watts limit;
  int skipped = 0;
  int measured = 0;
  int trailing = 0;  ///< Meanwhile the sensor catches up, so that the GPU need not wait for it.
};

struct LimitTable {
  std::vector<optimize::Measurement> measurements;
  bool per_step = true;  ///< Otherwise they are each for some unknown number of steps.
};

struct TuningResult {
  LimitTable curve;
  bool cached = false;
  int searches = 0;
  /// Set once the search is over: a step at the chosen limit, as measured since then if any was.
  std::optional<optimize::Measurement> chosen;
  double held_steps = 0;
  Joules saved;  ///< Over the measured steps at every chosen limit so far.
};

/// Searches, holds the best limit, and searches again when the work changes. It counts in steps, so
/// the ranks of a job, each with a copy that is told the same, act together.
class LimitPolicy {
 public:
  LimitPolicy(const std::vector<Watts>& limits, const optimize::PowerLimitOptions& options,
              const Pacing& pacing);

  /// Skips the search if these settle it. Call it first, with limits that the search has.
  bool adopt(const LimitTable& curve);
  [[nodiscard]] const ProbeSchedule& schedule() const { return schedule_; }
  /// Takes what came of the schedule; no steps if it could not be measured. Returns whether that
  /// has ended a search.
  bool observe(const StepTotals& totals);
  /// While a lowered limit is probed: past this, the time since a step began is no step.
  [[nodiscard]] std::optional<Seconds> longest_probe_step() const;
  [[nodiscard]] TuningResult result() const;

 private:
  void begin_search();
  void scale_cached_curve(const optimize::Measurement& highest);
  [[nodiscard]] bool doubts_highest() const;
  bool probe(const StepTotals& totals);
  void hold(const StepTotals& totals);
  void move_to(Watts limit);
  void measure_for(Seconds length, double least_steps);
  [[nodiscard]] int steps_in(Seconds length) const;
  [[nodiscard]] optimize::Measurement reference() const;

  const optimize::PowerLimitSearch fresh_;
  const Pacing pacing_;
  const std::size_t limit_count_;
  const double most_slowdown_;
  optimize::PowerLimitSearch search_;
  ProbeSchedule schedule_;
  Seconds step_time_{};      ///< The latest; zero until one is known.
  StepTotals pending_;       ///< Too little so far to judge by.
  bool confirming_ = false;  ///< The highest limit has had, or is having, its second probe.
  bool holding_ = false;
  StepTotals held_;
  int steady_ = 0;    ///< Totals that agreed with the probe, since the search.
  int drifting_ = 0;  ///< Those in a row that did not.
  int patience_ = 2;
  TuningResult result_;
};

}  // namespace joulemark::detail::inline limit_tuning_folder
