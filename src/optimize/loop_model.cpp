#include "optimize/loop_model.h"

#include "base/quantile.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

using Tally = DriftingCurve::Tally;

/// A sensor's edges and a cached curve are each good to about this part.
constexpr double sensor_error = 0.01;
constexpr double least_recalled_error = 0.003;

Normal log_ratio(double actual, const Normal& highest) {
  if (actual <= 0 || highest.mean <= 0) return {};
  return {std::log(actual / highest.mean), highest.variance / (highest.mean * highest.mean)};
}

Normal less(double amount, const Normal& sum) { return {amount - sum.mean, sum.variance}; }

}  // namespace

Normal Spending::time() const { return log_ratio(seconds.count(), highest_seconds); }
Normal Spending::energy() const { return log_ratio(joules.value, highest_joules); }

LoopModel::LoopModel(const CurveModel& curve, const Point& highest)
    : times_(curve.times), powers_(curve.powers), highest_(highest) {}

void LoopModel::recall(std::size_t rung, const Point& point) {
  const double variance = std::pow(std::max(point.time_error, least_recalled_error), 2);
  times_.recall(rung, {std::log(point.seconds / highest_.seconds), variance});
  powers_.recall(rung,
                 {std::log(point.joules / point.seconds / draw()), sensor_error * sensor_error});
}

double LoopModel::step_variance() const {
  return median(std::vector(variances_.begin(), variances_.end()));
}

// A probe's own variance is too unsure to weigh it by, unless a stall has made it stand out.
Normal LoopModel::time_reading(const Probe& probe) const {
  const double usual = step_variance();
  const double noise = (has_stall(probe) ? probe.variance : usual) / probe.measured;
  // On average, the logarithm of a mean is too low by half of its variance.
  return {std::log(probe.seconds.count() / probe.work) + std::min(usual / probe.measured, 0.1) / 2,
          noise};
}

// Its error grows with the scatter too, because a step that waits for the host draws less.
Normal LoopModel::power_reading(const Probe& probe) const {
  const double seconds = probe.measured * probe.seconds.count();
  return {std::log((probe.joules.value_or(Joules{}) / probe.seconds).value),
          std::pow(sensor_error / seconds, 2) + time_reading(probe).variance / 4};
}

Normal LoopModel::shown_time(const Probe& probe) const {
  const Normal reading = time_reading(probe);
  const Normal highest =
      work_ > 0 ? times_.foresee(0, reading.variance)
                : Normal{std::log(highest_.seconds.count() / probe.work), reading.variance};
  return {reading.mean - highest.mean, highest.variance};
}

Normal LoopModel::surprise(const Probe& probe) const {
  const auto against = [&](const DriftingCurve& curve, const Normal& reading, double recalled) {
    Normal foreseen = curve.foresee(probe.rung, reading.variance);
    if (work_ == 0) foreseen = curve.effect(probe.rung) + Normal{recalled, 2 * reading.variance};
    return Normal{reading.mean - foreseen.mean, foreseen.variance};
  };
  const Normal time =
      against(times_, time_reading(probe), std::log(highest_.seconds.count() / probe.work));
  if (!probe.joules) return time;
  const Normal power = against(powers_, power_reading(probe), std::log(draw().value));
  return std::abs(power.mean) / power.deviation() > std::abs(time.mean) / time.deviation() ? power
                                                                                           : time;
}

void LoopModel::observe(const Probe& probe) {
  constexpr std::size_t remembered = 15;
  if (probe.joules) variances_.push_back(probe.variance);
  if (variances_.size() > remembered) variances_.pop_front();
  const auto pass_half = [&] {
    times_.pass(probe.steps / 2);
    powers_.pass(probe.steps / 2);
  };
  pass_half();
  Normal time = time_reading(probe);
  // The first steps after a change may be unlike those that would have followed.
  if (!probe.joules) time.variance += std::pow(shown_time(probe).mean / 8, 2);
  times_.observe(probe.rung, time);
  if (probe.joules) powers_.observe(probe.rung, power_reading(probe));
  work_ += (probe.work - work_) * (work_ == 0 ? 1 : 0.2);
  highest_.seconds = Seconds(std::exp(times_.level()) * work_);
  highest_.joules = Watts{std::exp(powers_.level())} * highest_.seconds;

  Point step = step_of(probe);
  if (const Point usual = step_at(probe.rung); has_stall(probe) && step.seconds > usual.seconds) {
    // A stall takes as long at any setting.
    const Seconds length = (step.seconds - usual.seconds) * probe.measured;
    const Joules joules = std::max(step.joules - usual.joules, Joules{}) * probe.measured;
    spent_ = spent_ + Spending{0, length, joules, {length.count()}, {joules.value}};
    step = usual;
  }
  spend(probe.rung, probe.measured, step);
  spend(probe.rung, probe.steps - probe.measured);
  pass_half();
}

Point LoopModel::step_of(const Probe& probe) const {
  const Watts usual = draw() * std::exp(power(probe.rung).mean);
  return {.joules = probe.joules.value_or(usual * probe.seconds), .seconds = probe.seconds};
}

Point LoopModel::step_at(std::size_t rung) const {
  const Seconds length = highest_.seconds * std::exp(time(rung).mean);
  return {.joules = draw() * std::exp(power(rung).mean) * length,
          .seconds = length,
          .time_error = time(rung).deviation(),
          .energy_error = (time(rung) + power(rung)).deviation()};
}

// At the highest setting, an amount would have been exp(-effect) times what it was. A tally needs
// that to be linear, so it takes the tangent at the effect's present mean.
LoopModel::Entry LoopModel::entry_for(std::size_t rung, double steps, const Point& step) const {
  const double on_time = time(rung).mean;
  const double on_energy = on_time + power(rung).mean;
  const double seconds = steps * step.seconds.count() * std::exp(-on_time);
  const double joules = steps * step.joules.value * std::exp(-on_energy);
  return {{steps,
           step.seconds * steps,
           step.joules * steps,
           {seconds * (1 + on_time)},
           {joules * (1 + on_energy)}},
          seconds,
          joules};
}

void LoopModel::spend(std::size_t rung, double steps) { spend(rung, steps, step_at(rung)); }

void LoopModel::spend(std::size_t rung, double steps, const Point& step) {
  const Entry entry = entry_for(rung, steps, step);
  spent_ = spent_ + entry.fixed;
  times_.add(Tally::by_time, rung, entry.time_weight);
  times_.add(Tally::by_energy, rung, entry.energy_weight);
  powers_.add(Tally::by_energy, rung, entry.energy_weight);
}

// Either the work has changed, or what the setting does to it.
Spending LoopModel::spending_of_misfit(const Probe& probe) const {
  const Point usual = step_at(probe.rung);
  const Joules joules = step_of(probe).joules;
  const auto between = [&](double highest, double change) {
    const double half = probe.rung > 0 ? probe.steps * highest * (1 - change) / 2 : 0;
    return Normal{probe.steps * highest * change + half, half * half / 4};
  };
  return {probe.steps, probe.seconds * probe.steps, joules * probe.steps,
          between(highest_.seconds.count(), probe.seconds / usual.seconds),
          between(highest_.joules.value, joules / usual.joules)};
}

Spending LoopModel::doubt_of_mixed(const Probe& probe) const {
  const Point usual = step_at(probe.rung);
  const auto doubt = [&](double change) {
    return Normal{0, std::pow(probe.steps * change / 2, 2)};
  };
  return {.highest_seconds = doubt((usual.seconds - highest_.seconds).count()),
          .highest_joules = doubt((usual.joules - highest_.joules).value)};
}

Spending LoopModel::spending(std::size_t rung, double steps) const {
  const auto [fixed, time_weight, energy_weight] = entry_for(rung, steps, step_at(rung));
  Spending all = spent_ + fixed;
  all.highest_seconds =
      less(all.highest_seconds.mean, times_.sum(Tally::by_time, rung, time_weight));
  all.highest_joules =
      less(all.highest_joules.mean, times_.sum(Tally::by_energy, rung, energy_weight) +
                                        powers_.sum(Tally::by_energy, rung, energy_weight));
  return all;
}

}  // namespace joulemark::detail::inline optimize_folder
