#include "optimize/ladder.h"

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline optimize_folder {

std::string setting_text(Knob knob, double setting) {
  return text("{} {}", setting, knob == Knob::limit ? "W" : "MHz");
}

const char* noun_of(Knob knob) { return knob == Knob::limit ? "power limit" : "clock"; }

Ladder::Ladder(Knob kind, std::vector<double> any) : knob(kind), settings(std::move(any)) {
  constexpr std::size_t most = 256;
  const bool limits = knob == Knob::limit;
  if (settings.empty() || size() > most)
    throw UsageError(text("there are {} {}", size(), limits ? "limits" : "clocks"),
                     text("Give from 1 to {}", most));
  for (const double setting : settings) positive(setting, limits ? "a limit" : "a clock");
  std::ranges::sort(settings, std::greater());
  settings.erase(std::ranges::unique(settings).begin(), settings.end());
}

std::size_t Ladder::rung_of(double setting) const {
  const std::size_t rung = std::ranges::find(settings, setting) - settings.begin();
  if (rung < size()) return rung;
  throw UsageError(text("{} is not one of the {}", setting_text(knob, setting),
                        knob == Knob::limit ? "limits" : "clocks"),
                   "Tell of the one that ask() gave");
}

Goal Goal::of(const optimize::Selector& selector, Watts max_watts, bool exhaustive) {
  Goal goal{.objective = Objective::of(selector, max_watts), .exhaustive = exhaustive};
  if (const auto* choose = std::get_if<optimize::CustomSelector>(&selector)) {
    goal.exhaustive = true;  // Nothing can be guessed of what it wants.
    goal.custom = [choose = *choose](const std::vector<Point>& points) {
      std::vector<optimize::Measurement> measurements;
      for (const Point& point : points)
        measurements.push_back({{point.setting}, point.joules, point.seconds});
      return choose(measurements).value;
    };
  }
  return goal;
}

Normal Goal::cost(const Normal& time, const Normal& power, Watts draw) const {
  const Seconds second{1};
  const Joules joules = draw * std::exp(power.mean) * second;
  const double rate = objective.cost(joules, second);
  const double share = objective.eta * joules.value / rate;
  return time + Normal{std::log(rate / objective.cost(draw * second, second)),
                       share * share * power.variance};
}

double Goal::custom_choice(Knob knob, const std::vector<Point>& points) const {
  const double chosen = custom(points);
  for (const Point& point : points) {
    if (point.setting == chosen) return chosen;
  }
  throw UsageError(
      text("the selector chose {}, which was not measured", setting_text(knob, chosen)),
      text("Return the {} of one of its measurements", noun_of(knob)));
}

}  // namespace joulemark::detail::inline optimize_folder
