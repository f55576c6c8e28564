#include "optimize/judge.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

/// Once a rung's time is known this well, more probes of it would change nothing.
constexpr double resolution = bound_tolerance / 2;
/// A rung must be this much cheaper to take the lead from the one that is held.
constexpr double least_lead = 0.001;

}  // namespace

Judge::Judge(const LoopModel& model, const Goal& goal, const std::vector<Probed>& probed,
             std::size_t held)
    : model_(model), goal_(goal), probed_(probed) {
  double least = -least_lead;
  for (std::size_t rung = 0; rung < probed.size(); ++rung) {
    const Normal& time = times_.emplace_back(model.time(rung));
    const Normal& cost = costs_.emplace_back(goal.cost(time, model.power(rung), model.draw()));
    const double score = cost.mean - (rung == held ? least_lead : 0);
    if (rung > 0 && probed[rung] == Probed::wholly && is_within(time, goal) &&
        cost.upper() <= bound_tolerance && score < least)
      std::tie(least, leader_) = std::pair(score, rung);
  }
}

double Judge::gain(std::size_t rung) const {
  const Normal& time = times_[rung];
  const bool known = probed_[rung] == Probed::wholly && time.deviation() < resolution &&
                     costs_[rung].deviation() < 2 * resolution;
  if (rung == 0 || rung == leader_ || known) return 0;
  const double least = costs_[leader_].mean;
  const double gain = costs_[rung].expected_gain(least) * time.chance_below(goal_.bound());
  if (rung != leader_ + 1 || probed_[rung] != Probed::never) return gain;
  // A cliff further down makes the next rung look slow, though it may be as fast as the leader.
  constexpr double chance = 0.1;
  const Normal at_best = goal_.cost(times_[leader_], model_.power(rung), model_.draw());
  return std::max(gain, chance * (least - at_best.mean));
}

bool Judge::rules_out(std::size_t rung, double time) const {
  const Normal cost = goal_.cost({time}, {model_.power(rung).lower()}, model_.draw());
  return time > goal_.bound() + bound_tolerance || cost.mean > costs_[leader_].mean + least_gain;
}

double Judge::deviation_needed(std::size_t rung) const {
  if (times_[rung].mean > goal_.bound() || costs_[rung].mean >= -least_lead) return 0;
  return (std::min(goal_.bound() - times_[rung].mean, -costs_[rung].mean) + bound_tolerance) / 2;
}

}  // namespace joulemark::detail::inline optimize_folder
