#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "optimize/belief.h"
#include "optimize/curve_model.h"
#include "optimize/objective.h"

namespace joulemark::optimize {
namespace {

using detail::Objective;
using detail::text;
using detail::UsageError;

constexpr std::size_t most_limits = 256;
/// The search ends when no probe is expected to lower the cost by this part.
constexpr double least_gain = 0.004;

bool is_too_slow(const Measurement& point, const Measurement& highest, const Objective& objective) {
  return point.seconds > highest.seconds * objective.most_slowdown;
}

/// Of equals, the higher limit.
const Measurement& cheapest(const std::vector<Measurement>& measurements,
                            const Objective& objective) {
  return *std::ranges::min_element(measurements, {}, [&](const Measurement& point) {
    return std::pair(is_too_slow(point, measurements.front(), objective),
                     objective.cost(point.joules, point.seconds));
  });
}

/// The mean of a normal variable's positive part.
double expected_gain(double mean, double deviation) {
  const double z = mean / deviation;
  return mean * detail::normal_below(z) + deviation * detail::normal_density(z);
}

}  // namespace

PowerLimitSearch::PowerLimitSearch(std::vector<Watts> limits, PowerLimitOptions options)
    : limits_(std::move(limits)),
      selector_(std::move(options.selector)),
      exhaustive_(options.exhaustive || std::holds_alternative<CustomSelector>(selector_)) {
  if (limits_.empty() || limits_.size() > most_limits)
    throw UsageError(text("there are {} limits", limits_.size()),
                     text("Give from 1 to {}", most_limits));
  for (const Watts limit : limits_) detail::positive(limit.value, "a limit");
  std::ranges::sort(limits_, std::greater{});
  limits_.erase(std::ranges::unique(limits_).begin(), limits_.end());
  max_watts_ = Objective::of(selector_, options.max_watts.value_or(limits_.front())).max_watts;
}

bool PowerLimitSearch::is_measured(Watts limit) const {
  return std::ranges::count(measurements_, limit, &Measurement::limit) > 0;
}

std::optional<Watts> PowerLimitSearch::ask() const {
  for (const Watts limit : limits_) {
    if (!is_measured(limit)) return limit;
    if (!exhaustive_) break;
  }
  if (measurements_.size() == limits_.size()) return std::nullopt;
  // Two more anchor the curve's shape, unless a higher one was too slow already.
  const Objective objective = Objective::of(selector_, max_watts_);
  for (const Watts limit : {limits_[(limits_.size() - 1) / 2], limits_[limits_.size() - 2]}) {
    const auto rules_it_out = [&](const Measurement& point) {
      return point.limit > limit && is_too_slow(point, measurements_.front(), objective);
    };
    if (!is_measured(limit) && std::ranges::none_of(measurements_, rules_it_out)) return limit;
  }
  return most_promising();
}

std::optional<Watts> PowerLimitSearch::most_promising() const {
  const Objective objective = Objective::of(selector_, max_watts_);
  const Measurement& leader = cheapest(measurements_, objective);
  const double least = objective.cost(leader.joules, leader.seconds);
  const Seconds longest = measurements_.front().seconds * objective.most_slowdown;
  std::optional<Watts> choice;
  double most = least_gain;
  for (const auto& [point, deviation] : detail::forecast(limits_, measurements_, max_watts_)) {
    const double gain =
        expected_gain(std::log(least / objective.cost(point.joules, point.seconds)), deviation) *
        detail::normal_below(std::log(longest / point.seconds) / deviation);
    if (gain > most && !is_measured(point.limit))
      std::tie(most, choice) = std::pair(gain, point.limit);
  }
  return choice;
}

void PowerLimitSearch::tell(const Measurement& measurement) {
  if (std::ranges::count(limits_, measurement.limit) == 0)
    throw UsageError(text("{} W is not one of the limits", measurement.limit.value),
                     "Tell of the limit that ask() gave");
  detail::positive(measurement.joules.value, "joules");
  detail::positive(measurement.seconds.count(), "seconds");
  std::erase_if(measurements_,
                [&](const Measurement& point) { return point.limit == measurement.limit; });
  measurements_.insert(std::ranges::lower_bound(measurements_, measurement.limit, std::greater{},
                                                &Measurement::limit),
                       measurement);
}

std::optional<Watts> PowerLimitSearch::best() const {
  if (!is_measured(limits_.front())) return std::nullopt;
  const auto* custom = std::get_if<CustomSelector>(&selector_);
  if (custom == nullptr) return cheapest(measurements_, Objective::of(selector_, max_watts_)).limit;
  const Watts chosen = (*custom)(measurements_);
  if (is_measured(chosen)) return chosen;
  throw UsageError(text("the selector chose {} W, which was not measured", chosen.value),
                   "Return the limit of one of its measurements");
}

}  // namespace joulemark::optimize
