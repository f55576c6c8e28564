#include "optimize/exact_search.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

/// Clocks are many and close together, and beyond this, a probe finds next to nothing.
constexpr std::size_t most_clock_probes = 6;
/// Neighboring clocks differ by less than the joules of two probes do, so those are smoothed.
constexpr double clock_power_noise = 0.025;

}  // namespace

ExactSearch::ExactSearch(Ladder ladder, const optimize::Selector& selector,
                         std::optional<Watts> max_watts, bool exhaustive)
    : ladder_(std::move(ladder)),
      goal_(Goal::of(selector, max_watts.value_or(Watts{ladder_.settings.front()}), exhaustive)),
      max_watts_is_draw_(!max_watts && ladder_.knob == Knob::clock),
      points_(ladder_.size()) {}

std::optional<double> ExactSearch::ask() const {
  for (std::size_t rung = 0; rung < (goal_.exhaustive ? ladder_.size() : 1); ++rung) {
    if (!is_measured(rung)) return ladder_.settings[rung];
  }
  if (ladder_.knob == Knob::clock && points().size() >= most_clock_probes) return std::nullopt;
  auto rung = anchor();
  if (!rung) rung = most_promising();
  return rung ? std::optional(ladder_.settings[*rung]) : std::nullopt;
}

bool ExactSearch::is_too_slow(const Point& point) const {
  return point.seconds > points_[0].seconds * goal_.objective.most_slowdown;
}

/// Two limits anchor the curve's shape, unless a higher one was too slow already.
std::optional<std::size_t> ExactSearch::anchor() const {
  if (ladder_.knob == Knob::clock || ladder_.size() < 2) return std::nullopt;
  std::size_t allowed = 0;
  while (allowed < ladder_.size() && !is_too_slow(points_[allowed])) ++allowed;
  for (const std::size_t rung : {(ladder_.size() - 1) / 2, ladder_.size() - 2}) {
    if (!is_measured(rung) && rung < allowed) return rung;
  }
  return std::nullopt;
}

std::optional<std::size_t> ExactSearch::most_promising() const {
  const CurveModel curve = model();
  const double least = cost_of(curve, cheapest(curve)).mean;
  std::optional<std::size_t> choice;
  double most = ladder_.knob == Knob::limit ? least_gain : least_gain / 8;
  for (std::size_t rung = 0; rung < ladder_.size(); ++rung) {
    const Normal time = curve.times.of({{rung}});
    const double gain = Normal{cost_of(curve, rung).mean, time.variance}.expected_gain(least) *
                        time.chance_below(goal_.bound());
    if (gain > most && !is_measured(rung)) std::tie(most, choice) = std::pair(gain, rung);
  }
  return choice;
}

CurveModel ExactSearch::model() const {
  CurveModel curve = usual_curve(ladder_, draw(), goal_.objective.max_watts);
  const double noise = ladder_.knob == Knob::clock ? clock_power_noise * clock_power_noise : 0;
  for (std::size_t rung = 1; rung < ladder_.size(); ++rung) {
    if (!is_measured(rung)) continue;
    const Point& point = points_[rung];
    curve.times.observe(rung, std::log(point.seconds / points_[0].seconds), 0);
    curve.powers.observe(rung, std::log(point.joules / point.seconds / draw()), noise);
  }
  return curve;
}

Normal ExactSearch::cost_of(const CurveModel& model, std::size_t rung) const {
  return goal_.cost(model.times.of({{rung}}), model.powers.of({{rung}}), draw());
}

/// Of equals, the higher setting.
std::size_t ExactSearch::cheapest(const CurveModel& model) const {
  constexpr double rounding = 1e-9;
  std::size_t best = 0;
  for (std::size_t rung = 1; rung < ladder_.size(); ++rung) {
    if (is_measured(rung) && !is_too_slow(points_[rung]) &&
        cost_of(model, rung).mean < cost_of(model, best).mean - rounding)
      best = rung;
  }
  return best;
}

void ExactSearch::tell(const Point& point) {
  const std::size_t rung = ladder_.rung_of(point.setting);
  positive(point.joules.value, "joules");
  positive(point.seconds.count(), "seconds");
  points_[rung] = point;
  if (rung == 0 && max_watts_is_draw_) goal_.objective.max_watts = draw();
}

std::optional<double> ExactSearch::best() const {
  if (!is_measured(0)) return std::nullopt;
  return goal_.custom ? goal_.custom_choice(ladder_.knob, points())
                      : ladder_.settings[cheapest(model())];
}

std::vector<Point> ExactSearch::points() const {
  std::vector<Point> measured;
  for (std::size_t rung = 0; rung < ladder_.size(); ++rung) {
    if (is_measured(rung)) measured.push_back(points_[rung]);
  }
  return measured;
}

}  // namespace joulemark::detail::inline optimize_folder
