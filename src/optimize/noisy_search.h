#pragma once

#include "optimize/loop_record.h"

namespace joulemark::detail::inline optimize_folder {

/// Where a search stands.
struct Standing {
  /// A step at each setting that has had a whole probe, highest first.
  std::vector<Point> curve;
  std::vector<double> too_slow;  ///< The settings whose probes were all cut short.
  std::optional<Point> chosen;
  /// Without a choice: about how many steps the run would need for one.
  std::optional<double> steps_needed;
  double held_steps = 0;  ///< Measured at a chosen setting, since the latest search began.
  int checks = 0;         ///< Probes of the highest setting, in that time.
  int searches = 0;
  bool recalled = false;  ///< The latest search began from an earlier run's curve.
  Spending spent;         ///< By all steps, of all searches.
};

/// Finds the best setting for a loop whose steps scatter and drift, and goes on checking it.
///
/// It takes turns among three settings: the highest, against which all is judged; the leader, which
/// is the best that is known to be safe; and the challenger, which may turn out better. The less a
/// challenger promises, the longer the leader is held in between. No turn is taken that might put
/// the run so far over the bound, so the bound holds wherever the run ends.
///
/// The same probes give the same answers, so ranks that each have one act together.
class NoisySearch {
 public:
  struct Turn {
    std::size_t rung = 0;
    /// For how many steps a chosen setting is still to be held. Zero for any other.
    double held_for = 0;
    bool may_be_cut = false;
  };

  /// After so many steps, a turn that may be cut is first looked at.
  static constexpr int first_glance = 4;

  NoisySearch(LoopRecord record, Goal goal)
      : record_(std::move(record)), goal_(std::move(goal)), last_turns_(ladder().size()) {}

  /// `steps` is how many a probe takes. Throws what a custom selector does.
  Turn ask(double steps);
  /// Whether some steps of the turn show that it is of no use, or far slower than it was.
  [[nodiscard]] bool is_hopeless(const Probe& start) const;
  /// Ends the turn.
  void tell(const Probe& probe);
  /// Counts steps that could not be measured.
  void spend(std::size_t rung, double steps) { record_.spend(rung, steps); }

  /// The usual variance of one step's time.
  [[nodiscard]] double step_variance() const {
    return record_.model() != nullptr ? model().step_variance() : 0;
  }
  [[nodiscard]] double held_steps() const { return held_steps_; }
  /// With that many more steps of the present turn.
  [[nodiscard]] Standing standing(double steps) const;
  [[nodiscard]] const Ladder& ladder() const { return record_.ladder(); }

 private:
  struct Challenge {
    std::size_t rung = 0;  ///< The best that the bound allows now; zero for none.
    double gain = 0;       ///< Of the best of all.
    bool untried = false;  ///< Some rung that promises enough has had no probe.
  };

  [[nodiscard]] const LoopModel& model() const { return *record_.model(); }
  [[nodiscard]] Judge judge() const {
    return {model(), goal_, record_.probed(), chosen_.value_or(0)};
  }
  [[nodiscard]] bool is_untried(std::size_t rung) const {
    return record_.probed()[rung] == Probed::never;
  }
  [[nodiscard]] bool affords(std::size_t rung, double steps) const;
  [[nodiscard]] double steps_at_risk(std::size_t rung, double steps) const;
  [[nodiscard]] Challenge challenge(const Judge& judge, double steps) const;
  [[nodiscard]] bool deserves_retrial(std::size_t rung, double steps) const;
  [[nodiscard]] double time_to_hold(const Judge& judge, double gain, double steps) const;
  Turn next_turn(double steps);
  [[nodiscard]] double steps_needed() const;

  LoopRecord record_;
  Goal goal_;
  std::vector<double> last_turns_;  ///< By rung: how many steps the run had at the end of it.
  Turn turn_;
  LoopRecord::Verdict verdict_ = LoopRecord::Verdict::taken;  ///< On the last turn.
  std::optional<std::size_t> chosen_;
  double probe_steps_ = 0;
  double held_steps_ = 0;     ///< Since the search began,
  int checks_ = 0;            ///< and turns of the highest setting.
  double since_highest_ = 0;  ///< Steps since the last of those,
  int challenges_ = 0;        ///< and turns of challengers.
};

}  // namespace joulemark::detail::inline optimize_folder
