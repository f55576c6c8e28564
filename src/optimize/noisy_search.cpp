#include "optimize/noisy_search.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

using Verdict = LoopRecord::Verdict;

constexpr double hopeless_deviations = 3;
/// The part of the steps that the highest setting gets while another is held.
constexpr double least_share = 0.02;
constexpr double most_share = 0.3;

}  // namespace

void NoisySearch::tell(const Probe& probe) {
  verdict_ = record_.take(probe);
  last_turns_[probe.rung] = record_.spending().steps;
  if (verdict_ == Verdict::doubted) return;
  if (verdict_ == Verdict::changed) {
    chosen_.reset();
    held_steps_ = checks_ = 0;
  } else if (turn_.held_for > 0) {
    held_steps_ += probe.measured;
    since_highest_ += probe.steps;
  } else if (probe.rung > 0) {
    ++challenges_;
    since_highest_ += probe.steps;
  } else {
    ++checks_;
    since_highest_ = challenges_ = 0;
  }
}

bool NoisySearch::affords(std::size_t rung, double steps) const {
  // The run may end after any turn, so each must be safer than a single decision.
  Normal run = record_.spending(rung, steps).time();
  run.variance *= 1.5;
  return rung == 0 || is_within(run, goal_);
}

/// A probe that is far too slow is cut short, which is as if it had fewer steps.
double NoisySearch::steps_at_risk(std::size_t rung, double steps) const {
  const double unnoticed = goal_.bound() + 2 * bound_tolerance +
                           hopeless_deviations * std::sqrt(2 * model().step_variance() / steps);
  const double worst = std::max(model().time(rung).upper(), unnoticed);
  return goal_.custom || std::isinf(worst)
             ? steps
             : std::max(steps * unnoticed / worst, 2.0 * first_glance);
}

NoisySearch::Challenge NoisySearch::challenge(const Judge& judge, double steps) const {
  // The longer a run has lasted, the longer a small gain is likely to pay.
  const double worthwhile =
      least_gain * std::clamp(20 * steps / model().spending().steps, 0.2, 1.0);
  Challenge best;
  double most = 0;
  for (std::size_t rung = 1; rung < ladder().size(); ++rung) {
    double gain = judge.gain(rung);
    if (goal_.custom) {
      // Nothing says what it wants, so only the choice and its neighbors are worth knowing better.
      const bool near = rung + 1 >= chosen_.value_or(0) && rung <= chosen_.value_or(0) + 1;
      gain = near ? model().time(rung).deviation() / 2 : 0;
    }
    if (gain <= (is_untried(rung) && chosen_ ? worthwhile : least_gain)) continue;
    best.gain = std::max(best.gain, gain);
    best.untried = best.untried || is_untried(rung);
    if (gain > most && affords(rung, steps_at_risk(rung, steps)))
      std::tie(most, best.rung) = std::pair(gain, rung);
  }
  return best;
}

/// A probe may have looked slow only because the work was. So the rung below the leader gets
/// another each time that the run has become three times as long.
bool NoisySearch::deserves_retrial(std::size_t rung, double steps) const {
  return rung < ladder().size() && !goal_.custom &&
         record_.spending().steps > 3 * std::max(last_turns_[rung], 4 * steps) &&
         model().power(rung).mean < model().power(rung - 1).mean - least_gain &&
         affords(rung, steps_at_risk(rung, steps));
}

/// A step at the highest setting forgoes the saving, for the sake of the challenger's gain.
double NoisySearch::time_to_hold(const Judge& judge, double gain, double steps) const {
  const double probes = model().spending().steps / steps;
  const double worth = gain / std::max(judge.saving(), least_gain) / std::sqrt(1 + probes / 10);
  const double share = std::clamp(worth, least_share, most_share);
  return std::min(steps * (1 / share - 1), steps * std::max(probes, 4.0));
}

NoisySearch::Turn NoisySearch::ask(double steps) {
  probe_steps_ = steps;
  return turn_ = next_turn(steps);
}

NoisySearch::Turn NoisySearch::next_turn(double steps) {
  if (record_.model() == nullptr) return {};
  if (verdict_ == Verdict::doubted)
    return {turn_.rung, std::min(turn_.held_for, 1.0), turn_.may_be_cut};
  for (std::size_t rung = 1; goal_.exhaustive && rung < ladder().size(); ++rung) {
    if (is_untried(rung)) return {rung};
  }

  const Judge judge = this->judge();
  const std::size_t leader =
      goal_.custom ? ladder().rung_of(goal_.custom_choice(ladder().knob, record_.curve()))
                   : judge.leader();
  if (goal_.custom) chosen_ = leader;
  Challenge next = challenge(judge, steps);
  if (chosen_ && next.rung == 0 && deserves_retrial(leader + 1, steps)) next.rung = leader + 1;
  // A program's first moments are unlike the rest, so one probe of the highest setting is too few.
  const bool searching =
      !chosen_ && !record_.recalled() && !goal_.exhaustive && (next.untried || checks_ < 2);
  const bool undecided = searching || (!goal_.custom && leader == 0 && next.gain > least_gain);
  chosen_ = undecided ? std::nullopt : std::optional(leader);

  if (verdict_ == Verdict::surprising && turn_.held_for > 0 && turn_.rung > 0) return {};
  // Where steps hardly scatter, two challengers can share the probes of the highest setting.
  const bool steady = model().step_variance() / steps < bound_tolerance * bound_tolerance;
  const bool may_challenge = challenges_ < (steady && undecided ? 2 : 1) && checks_ > 0;
  if (next.rung > 0 && may_challenge && since_highest_ <= steps * 2 * challenges_)
    return {next.rung, 0, !goal_.custom};
  const double left = undecided ? 0 : time_to_hold(judge, next.gain, steps) - since_highest_;
  if (left <= 0 || !affords(leader, steps)) return {};
  double length = left;
  while (length > steps && !affords(leader, length)) length /= 2;
  return {leader, length};
}

bool NoisySearch::is_hopeless(const Probe& start) const {
  const Normal shown = model().shown_time(start);
  const double least = shown.mean - hopeless_deviations * shown.deviation();
  if (turn_.held_for > 0) return least > model().time(start.rung).mean + misfit_change;
  return judge().rules_out(start.rung, least);
}

/// Half of the steps are at each of two settings, and some of those are not measured.
double NoisySearch::steps_needed() const {
  const double spent = record_.spending().steps;
  if (record_.model() == nullptr) return spent + 6 * probe_steps_;  // If they do not scatter.
  const Judge judge = this->judge();
  double deviation = 0;
  double untried = 0;
  for (std::size_t rung = 1; rung < ladder().size(); ++rung) {
    if (judge.gain(rung) <= least_gain && !goal_.exhaustive) continue;
    deviation = std::max(deviation, judge.deviation_needed(rung));
    if (is_untried(rung)) ++untried;
  }
  deviation = std::max(deviation, bound_tolerance / 2);
  return std::max(6 * model().step_variance() / (deviation * deviation),
                  spent + 2 * probe_steps_ * (untried + 1));
}

Standing NoisySearch::standing(double steps) const {
  Standing standing{.curve = record_.curve(),
                    .held_steps = held_steps_,
                    .checks = checks_,
                    .searches = record_.searches(),
                    .recalled = record_.recalled(),
                    .spent = record_.spending(turn_.rung, steps)};
  for (std::size_t rung = 0; rung < ladder().size(); ++rung) {
    if (record_.probed()[rung] == Probed::cut_short)
      standing.too_slow.push_back(ladder().settings[rung]);
  }
  if (chosen_) {
    standing.chosen.emplace(model().step_at(*chosen_)).setting = ladder().settings[*chosen_];
  } else {
    standing.steps_needed = steps_needed();
  }
  return standing;
}

}  // namespace joulemark::detail::inline optimize_folder
