#pragma once

#include <deque>
#include <optional>

#include "optimize/curve_model.h"
#include "optimize/drifting_curve.h"

namespace joulemark::detail::inline optimize_folder {

/// Some steps at one setting, of which most were measured.
struct Probe {
  std::size_t rung = 0;
  double steps = 0;  ///< All of them.
  double measured = 0;

  /// The rest are of one measured step, on average.
  Seconds seconds{};
  std::optional<Joules> joules;  ///< A probe that was cut short has none.
  double work = 1;
  double variance = 0;  ///< Of a step's time for its work, as a part of the mean.
};

/// What some steps took, and what they would have taken at the highest setting.
struct Spending {
  double steps = 0;
  Seconds seconds{};
  Joules joules;
  Normal highest_seconds;
  Normal highest_joules;

  /// Of independent ones.
  Spending operator+(const Spending& other) const {
    return {steps + other.steps, seconds + other.seconds, joules + other.joules,
            highest_seconds + other.highest_seconds, highest_joules + other.highest_joules};
  }
  /// The logarithms of the time and the energy, against those at the highest setting.
  [[nodiscard]] Normal time() const;
  [[nodiscard]] Normal energy() const;
};

/// What the probes of a loop have shown, for as long as its work stays the same.
class LoopModel {
 public:
  /// `curve` is what to expect. A step at the highest setting is taken to be `highest` until the
  /// first probe.
  LoopModel(const CurveModel& curve, const Point& highest);

  /// Takes a point of an earlier run, in which `highest` was measured.
  void recall(std::size_t rung, const Point& point);
  void observe(const Probe& probe);
  /// Counts steps that teach nothing. `observe` counts its own.
  void spend(std::size_t rung, double steps);
  void spend(const Probe& probe) { spend(probe.rung, probe.steps, step_of(probe)); }

  /// How far the probe's time or its power is from what was foreseen, whichever is more striking:
  /// the logarithm of the ratio, with the variance that it should have.
  [[nodiscard]] Normal surprise(const Probe& probe) const;
  /// The effect on time that the probe shows by itself.
  [[nodiscard]] Normal shown_time(const Probe& probe) const;

  /// The logarithms of a rung's time and power, against the highest's.
  [[nodiscard]] Normal time(std::size_t rung) const { return times_.effect(rung); }
  [[nodiscard]] Normal power(std::size_t rung) const { return powers_.effect(rung); }
  /// One step, as the work is now.
  [[nodiscard]] Point step_at(std::size_t rung) const;
  [[nodiscard]] Watts draw() const { return highest_.joules / highest_.seconds; }
  /// The usual variance of one step's time.
  [[nodiscard]] double step_variance() const;
  /// Of a probe that does not fit, and that it has not taken.
  [[nodiscard]] Spending spending_of_misfit(const Probe& probe) const;
  /// No steps, but the error of counting the probe as other work, of which it may be only in part.
  [[nodiscard]] Spending doubt_of_mixed(const Probe& probe) const;
  /// So far, and with that many more steps.
  [[nodiscard]] Spending spending(std::size_t rung = 0, double steps = 0) const;

 private:
  /// The highest setting's amounts are those in `fixed`, less the effects times these weights.
  struct Entry {
    Spending fixed;
    double time_weight = 0;
    double energy_weight = 0;
  };

  [[nodiscard]] bool has_stall(const Probe& probe) const {
    return probe.variance > 3 * step_variance();
  }
  [[nodiscard]] Normal time_reading(const Probe& probe) const;
  [[nodiscard]] Normal power_reading(const Probe& probe) const;
  [[nodiscard]] Point step_of(const Probe& probe) const;
  [[nodiscard]] Entry entry_for(std::size_t rung, double steps, const Point& step) const;
  void spend(std::size_t rung, double steps, const Point& step);

  DriftingCurve times_;  ///< For a unit of work.
  DriftingCurve powers_;
  Point highest_;
  double work_ = 0;               ///< Of a usual step; zero before the first probe.
  std::deque<double> variances_;  ///< Of the latest probes.
  /// Less the tallies, which the curves keep so that later probes still correct them.
  Spending spent_;
};

}  // namespace joulemark::detail::inline optimize_folder
