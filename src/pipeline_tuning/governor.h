#pragma once

#include <optional>

#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// One step of all replicas. Its times count from the first operation of any.
struct WholeStep {
  struct Replica {
    Nanos start{};
    /// By Operation::part: its usual time, over the profile's at the same clock.
    std::vector<double> scales;
  };

  std::vector<Replica> replicas;
  Nanos length{};
};

/// A straggler that somebody has told of.
struct Straggler {
  double slowdown = 1;                 ///< 1 means that there is none.
  std::optional<std::size_t> replica;  ///< The slow one, if it is a part of this job.
};

/// What one replica is to be planned for.
struct PlanRequest {
  std::vector<double> scales;
  Nanos deadline{};
  bool waits_for_others = false;

  bool operator==(const PlanRequest&) const = default;
};

/// Decides when a profiled job runs by a plan, and for which deadline.
///
/// Only steps at the highest clocks tell how fast the job could be, so every plan rests on such a
/// baseline, and any surprise leads back to one. A replica or stage that is slow there is a
/// straggler. If the baseline is as before, the plan itself was slow, and gets an ever longer rest.
class Governor {
 public:
  enum class State : std::uint8_t { baseline, planning, holding };

  /// `times` are the profile's at the highest clock, by Operation::part.
  Governor(OperationGraph graph, std::vector<Nanos> times);

  /// Takes the steps since the last call, which all ran in the present state.
  void observe(const std::vector<WholeStep>& steps);
  void tell(const Straggler& straggler);
  /// The plans for `requests` are in force from the next step on.
  void hold() { enter(State::holding); }

  [[nodiscard]] State state() const { return state_; }
  /// Grows whenever a state is entered, even the same one.
  [[nodiscard]] int turn() const { return turn_; }
  /// By replica. One without a request stays at the highest clocks.
  [[nodiscard]] const std::vector<std::optional<PlanRequest>>& requests() const {
    return requests_;
  }
  /// While a plan rests: how many times as long as planned its steps took.
  [[nodiscard]] std::optional<double> overrun() const {
    return rest_ > 0 ? std::optional(overrun_) : std::nullopt;
  }

 private:
  enum class Surprise : std::uint8_t { none, slower, easier };

  void enter(State state);
  void check_plan(const WholeStep& usual);
  void take_baseline(const WholeStep& usual);
  [[nodiscard]] bool has_eased(const WholeStep& usual) const;
  [[nodiscard]] Nanos length_at_highest(const std::vector<double>& scales) const;
  void request_plans();

  OperationGraph graph_;
  std::vector<Nanos> times_;
  State state_ = State::baseline;
  int turn_ = 0;
  int rounds_ = 0;  ///< Calls of `observe` in this state.
  std::vector<WholeStep> recent_;

  WholeStep baseline_;
  Straggler straggler_;
  std::vector<std::optional<PlanRequest>> requests_;
  Nanos planned_length_{};

  Surprise surprise_ = Surprise::none;  ///< What led to this baseline.
  bool minds_easing_ = true;
  int strikes_ = 0;
  int rest_ = 0;  ///< Rounds that are still to pass before the next plan.
  double overrun_ = 1;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
