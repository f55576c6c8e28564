#include "optimize/noisy_search.h"

#include <utility>

namespace joulemark::detail::inline optimize_folder {
namespace {

/// A running loop must be safe from curves that are far from the usual ones.
constexpr double doubt = 3;
/// A probe that is further from the model than both of these does not fit it.
constexpr double misfit_change = 0.1;
constexpr double misfit_deviations = 4;
constexpr double hopeless_deviations = 3;
/// The part of the steps that the highest setting gets while another is held.
constexpr double least_share = 0.02;
constexpr double most_share = 0.3;

}  // namespace

NoisySearch::NoisySearch(Ladder ladder, Goal goal)
    : ladder_(std::move(ladder)), goal_(std::move(goal)), probed_(ladder_.size()) {}

void NoisySearch::recall(const std::vector<Point>& curve, bool per_step) {
  recalled_ = true;
  searches_ = 0;
  unchecked_ = curve;
  if (per_step) begin_model(curve);
}

void NoisySearch::begin_model(const std::vector<Point>& curve) {
  const Point& highest = curve.front();
  model_ = std::make_unique<LoopModel>(
      usual_curve(ladder_, highest.joules / highest.seconds, goal_.objective.max_watts, doubt),
      highest);
  for (const Point& point : curve) {
    const std::size_t rung = &point == &highest ? 0 : ladder_.rung_of(point.setting);
    probed_[rung] = Probed::wholly;
    if (rung > 0) model_->recall(rung, point);
  }
}

void NoisySearch::begin_anew() {
  // Work that never settles must not be searched all the time.
  patience_ = accepted_ >= 16 || recalled_ ? 2 : std::min<std::size_t>(2 * patience_, 1024);
  earlier_ = earlier_ + model_->spending();
  model_.reset();
  uncounted_ = std::exchange(misfits_, {});
  probed_.assign(ladder_.size(), Probed::never);
  chosen_.reset();
  held_steps_ = accepted_ = checks_ = 0;
  recalled_ = false;
  ++searches_;
}

void NoisySearch::tell(const Probe& probe) {
  if (!unchecked_.empty()) {
    // A curve without errors is from single probes, of steps that scattered as these do.
    const double scale = model_ ? 1 : probe.seconds / unchecked_.front().seconds;
    const double error = std::sqrt(2 * probe.variance / probe.measured);
    for (Point& point : unchecked_) {
      point = {point.setting, point.joules * scale, point.seconds * scale,
               point.time_error > 0 ? point.time_error : error};
    }
    begin_model(std::exchange(unchecked_, {}));
  }
  if (!model_) begin_model({{0, probe.joules.value_or(Joules{}), probe.seconds}});
  const Normal surprise = model_->surprise(probe);
  const double deviations = std::abs(surprise.mean) / surprise.deviation();
  if (probed_[probe.rung] == Probed::wholly && std::abs(surprise.mean) > misfit_change &&
      deviations > misfit_deviations) {
    // After two, a more patient search takes them for noise, and lets them widen its errors.
    misfits_.push_back(probe);
    if (misfits_.size() >= patience_) begin_anew();
    if (misfits_.size() <= 2) return;
    misfits_.back().steps = 0;
  } else {
    for (const Probe& misfit : std::exchange(misfits_, {})) spend(misfit.rung, misfit.steps);
  }
  accept(probe);
  // A smaller change may be of the work, or of what the setting does to it.
  if (probe.rung > 0 && turn_.held_for > 0 && deviations > 3) since_highest_ = 1e18;
}

void NoisySearch::accept(const Probe& probe) {
  model_->observe(probe);
  for (const Probe& earlier : std::exchange(uncounted_, {})) spend(earlier.rung, earlier.steps);
  ++accepted_;
  probed_[probe.rung] =
      std::max(probed_[probe.rung], probe.joules ? Probed::wholly : Probed::cut_short);
  if (turn_.held_for > 0) {
    held_steps_ += probe.measured;
  } else if (probe.rung > 0) {
    ++challenges_;
  } else {
    since_highest_ = challenges_ = 0;
    ++checks_;
    return;
  }
  since_highest_ += probe.steps;
}

void NoisySearch::spend(std::size_t rung, double steps) {
  if (model_ && unchecked_.empty()) {
    model_->spend(rung, steps);
  } else {
    uncounted_.push_back({rung, steps});
  }
}

bool NoisySearch::affords(std::size_t rung, double steps) const {
  // The run may end after any turn, so each must be safer than a single decision.
  Normal run = (earlier_ + model_->spending(rung, steps)).time();
  run.variance *= 1.5;
  return rung == 0 || is_within(run, goal_);
}

/// A probe that is far too slow is cut short, which is as if it had fewer steps.
double NoisySearch::steps_at_risk(std::size_t rung, double steps) const {
  const double unnoticed = goal_.bound() + 2 * bound_tolerance +
                           hopeless_deviations * std::sqrt(2 * model_->step_variance() / steps);
  const double worst = std::max(model_->time(rung).upper(), unnoticed);
  return goal_.custom || std::isinf(worst)
             ? steps
             : std::max(steps * unnoticed / worst, 2.0 * first_glance);
}

NoisySearch::Challenge NoisySearch::challenge(const Judge& judge, double steps) const {
  // The longer a run has lasted, the longer a small gain is likely to pay.
  const double worthwhile =
      least_gain * std::clamp(20 * steps / model_->spending().steps, 0.2, 1.0);
  Challenge best;
  double most = 0;
  for (std::size_t rung = 1; rung < ladder_.size(); ++rung) {
    double gain = judge.gain(rung);
    if (goal_.custom) {
      // Nothing says what it wants, so only the choice and its neighbors are worth knowing better.
      const bool near = rung + 1 >= chosen_.value_or(0) && rung <= chosen_.value_or(0) + 1;
      gain = near ? model_->time(rung).deviation() / 2 : 0;
    }
    if (gain <= (probed_[rung] != Probed::never || !chosen_ ? least_gain : worthwhile)) continue;
    best.gain = std::max(best.gain, gain);
    best.untried = best.untried || probed_[rung] == Probed::never;
    if (gain > most && affords(rung, steps_at_risk(rung, steps)))
      std::tie(most, best.rung) = std::pair(gain, rung);
  }
  return best;
}

/// A step at the highest setting forgoes the saving, for the sake of the challenger's gain.
double NoisySearch::time_to_hold(const Judge& judge, double gain, double steps) const {
  const double probes = model_->spending().steps / steps;
  const double worth = gain / std::max(judge.saving(), least_gain) / std::sqrt(1 + probes / 10);
  const double share = std::clamp(worth, least_share, most_share);
  return std::min(steps * (1 / share - 1), steps * std::max(probes, 4.0));
}

NoisySearch::Turn NoisySearch::ask(double steps) {
  probe_steps_ = steps;
  return turn_ = next_turn(steps);
}

NoisySearch::Turn NoisySearch::next_turn(double steps) {
  if (!model_) return {};
  if (misfits_.size() == 1) return {turn_.rung, std::min(turn_.held_for, 1.0), turn_.may_be_cut};
  const std::size_t untried = std::ranges::find(probed_, Probed::never) - probed_.begin();
  if (goal_.exhaustive && untried < ladder_.size()) return {untried};

  const Judge judge(*model_, goal_, probed_, chosen_.value_or(0));
  const std::size_t leader =
      goal_.custom ? ladder_.rung_of(goal_.custom_choice(ladder_.knob, curve())) : judge.leader();
  if (goal_.custom) chosen_ = leader;
  const Challenge next = challenge(judge, steps);
  // A program's first moments are unlike the rest, so one probe of the highest setting is too few.
  const bool searching =
      !chosen_ && !recalled_ && !goal_.exhaustive && (next.untried || checks_ < 2);
  const bool undecided = searching || (!goal_.custom && leader == 0 && next.gain > least_gain);
  chosen_ = undecided ? std::nullopt : std::optional(leader);

  // Where steps hardly scatter, two challengers can share the probes of the highest setting.
  const bool steady = model_->step_variance() / steps < bound_tolerance * bound_tolerance;
  const bool may_challenge = challenges_ < (steady && undecided ? 2 : 1) && accepted_ > 0;
  if (next.rung > 0 && may_challenge && since_highest_ <= steps * 2 * challenges_)
    return {next.rung, 0, !goal_.custom};
  const double left = undecided ? 0 : time_to_hold(judge, next.gain, steps) - since_highest_;
  if (left <= 0 || !affords(leader, steps)) return {};
  double length = left;
  while (length > steps && !affords(leader, length)) length /= 2;
  return {leader, length};
}

bool NoisySearch::is_hopeless(const Probe& start) const {
  const Normal shown = model_->shown_time(start);
  return Judge(*model_, goal_, probed_, chosen_.value_or(0))
      .rules_out(start.rung, shown.mean - hopeless_deviations * shown.deviation());
}

std::vector<Point> NoisySearch::curve() const {
  std::vector<Point> points;
  for (std::size_t rung = 0; rung < ladder_.size(); ++rung) {
    if (probed_[rung] == Probed::wholly)
      points.emplace_back(model_->step_at(rung)).setting = ladder_.settings[rung];
  }
  return points;
}

/// Half of the steps are at each of two settings, and some of those are not measured.
double NoisySearch::steps_needed() const {
  const Judge judge(*model_, goal_, probed_, 0);
  double deviation = 0;
  double untried = 0;
  for (std::size_t rung = 1; rung < ladder_.size(); ++rung) {
    if (judge.gain(rung) <= least_gain && !goal_.exhaustive) continue;
    deviation = std::max(deviation, judge.deviation_needed(rung));
    if (probed_[rung] == Probed::never) ++untried;
  }
  deviation = std::max(deviation, bound_tolerance / 2);
  const double spent = (earlier_ + model_->spending()).steps;
  return std::max(6 * model_->step_variance() / (deviation * deviation),
                  spent + 2 * probe_steps_ * (untried + 1));
}

Standing NoisySearch::standing(double steps) const {
  Standing standing{
      .held_steps = held_steps_, .searches = searches_, .recalled = recalled_, .spent = earlier_};
  if (!model_) {
    standing.spent.steps += steps;
    for (const Probe& probe : uncounted_) standing.spent.steps += probe.steps;
    standing.steps_needed = standing.spent.steps + 5 * probe_steps_;  // If they do not scatter.
    return standing;
  }
  standing.curve = curve();
  for (std::size_t rung = 0; rung < ladder_.size(); ++rung) {
    if (probed_[rung] == Probed::cut_short) standing.too_slow.push_back(ladder_.settings[rung]);
  }
  for (const Probe& probe : misfits_) steps += probe.steps;
  for (const Probe& probe : uncounted_) steps += probe.rung == turn_.rung ? probe.steps : 0;
  standing.spent = earlier_ + model_->spending(turn_.rung, steps);
  if (chosen_) {
    standing.chosen.emplace(model_->step_at(*chosen_)).setting = ladder_.settings[*chosen_];
  } else {
    standing.steps_needed = steps_needed();
  }
  return standing;
}

}  // namespace joulemark::detail::inline optimize_folder
