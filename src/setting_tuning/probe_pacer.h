#pragma once

#include "optimize/noisy_search.h"
#include "setting_tuning/step_timer.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// For a driver to apply a setting, and for the clocks to follow.
inline constexpr Seconds settling_time{0.3};

struct Pacing {
  int wait_steps = 1;
  int warmup_steps = 10;
  int measured_steps = 40;
  Seconds shortest_probe{1};  ///< For the sensor.
};

/// What a loop does next: it goes to the rung, and runs these steps, one kind after another.
struct ProbeSchedule {
  std::size_t rung = 0;
  int skipped = 0;
  int measured = 0;
  int trailing = 0;  ///< Meanwhile the sensor catches up, so that the GPU need not wait for it.

  [[nodiscard]] int length() const { return skipped + measured + trailing; }
};

/// Makes the turns of a search into steps, and their measurements into its probes. It counts in
/// steps, so the ranks of a job, each with a copy that is told the same, act together.
class ProbePacer {
 public:
  /// `waited` steps have gone by at the highest setting.
  ProbePacer(NoisySearch search, const Pacing& pacing, int waited);

  [[nodiscard]] const ProbeSchedule& schedule() const { return schedule_; }
  /// Takes what came of the schedule; no steps if it could not be measured.
  void observe(const TimedTotals& measured);

  /// Whether the latest steps are to be looked at, after that many of the schedule.
  [[nodiscard]] bool wants_glance(int position) const;
  /// Takes all steps of a probe, or those of a held setting since the last glance. Returns whether
  /// they were so slow that the schedule has ended.
  bool glance(const TimedTotals& latest, int position);
  [[nodiscard]] bool holds() const { return turn_.held_for > 0; }
  /// Counts a step that began before the present schedule did, but is heard of only now.
  void add_late_step() { search_.spend(rung_before_, 1); }

  /// Past this, the time since a step began is no step. Nothing until a step's time is known.
  [[nodiscard]] std::optional<Seconds> longest_step() const;
  /// After that many steps of the schedule.
  [[nodiscard]] Standing standing(int position) const {
    return search_.standing(pending_steps_ + position);
  }
  [[nodiscard]] const Ladder& ladder() const { return search_.ladder(); }

 private:
  [[nodiscard]] Probe probe_of(const TimedTotals& totals, double steps) const;
  void next_turn();
  void measure(double steps);
  [[nodiscard]] double steps_in(Seconds length) const;

  NoisySearch search_;
  const Pacing pacing_;
  NoisySearch::Turn turn_;
  ProbeSchedule schedule_;
  std::size_t rung_before_ = 0;
  Seconds step_time_{};       ///< The latest; zero until one is known.
  TimedTotals pending_;       ///< Too little so far to judge by,
  double pending_steps_ = 0;  ///< and all steps that it took.
  std::optional<bool> by_work_;
};

}  // namespace joulemark::detail::inline setting_tuning_folder
