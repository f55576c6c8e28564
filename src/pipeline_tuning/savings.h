#pragma once

#include <cmath>
#include <deque>

#include "base/quantile.h"
#include "base/time.h"
#include "control/step_totals.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// Tells which rounds had a pause between their steps, as for a checkpoint or a stalled loader.
class PauseWatch {
 public:
  /// Of a round's `length`, its `steps` took `busy`.
  bool paused(int steps, Nanos length, Nanos busy) {
    constexpr std::size_t remembered = 9;
    gaps_.push_back((length - busy) / steps);
    if (gaps_.size() > remembered) gaps_.pop_front();
    const Nanos usual = median(std::vector(gaps_.begin(), gaps_.end()));
    return (gaps_.back() - usual) * steps > 0.02 * length;
  }

 private:
  std::deque<Nanos> gaps_;  ///< For each step, in the latest rounds.
};

/// What plans have saved, as measured: whole steps of all GPUs, against the latest baseline.
class Savings {
 public:
  /// A baseline of another `turn` takes the place of the last.
  void add_baseline(int turn, const StepTotals& totals) {
    if (turn != turn_) forget_baseline();
    turn_ = turn;
    baseline_.add(totals);
  }

  void forget_baseline() { baseline_ = held_ = {}; }

  /// A new plan is in force, and `held` tells of it alone.
  void begin_plan(int turn) {
    plan_turn_ = turn;
    held_ = {};
  }

  /// Steps whose time is far from the baseline's did other work, or waited. What they would have
  /// cost without a plan is unknown, so they save nothing.
  void add_held(int turn, const StepTotals& totals) {
    if (baseline_.steps == 0) return;
    if (turn == plan_turn_) held_.add(totals);
    if (std::abs(totals.time_each() / baseline_.time_each() - 1) <= 0.05)
      saved_ += baseline_.joules_each() * totals.steps - totals.joules;
  }

  [[nodiscard]] const StepTotals& baseline() const { return baseline_; }
  [[nodiscard]] const StepTotals& held() const { return held_; }
  /// Over all baselines.
  [[nodiscard]] Joules saved() const { return saved_; }

 private:
  int turn_ = -1;
  int plan_turn_ = -1;
  StepTotals baseline_;
  StepTotals held_;
  Joules saved_;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
