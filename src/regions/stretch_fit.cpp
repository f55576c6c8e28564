#include "regions/stretch_fit.h"

#include "regions/unseen.h"

namespace joulemark::detail::inline regions_folder {
namespace {

double total_length(std::span<const Interval> intervals) {
  double sum = 0;
  for (const Interval& interval : intervals) sum += interval.length();
  return sum;
}

FittedPower power_under(const FitModel& model, const Timing& timing, const Prior& prior) {
  return {model, timing, Solution(Response(model, timing), prior.variances()).sizes()};
}

/// What the updates say as they are, each standing for the time around the middle of its average.
double plain_joules(const Series& series, const Timing& timing,
                    std::span<const Interval> intervals) {
  const double period = seconds(series.period);
  const double earlier = timing.lag + (series.cumulative ? 0 : (timing.averaging - period) / 2);
  std::vector<double> edges{seconds(series.updates.front().end - series.from) - earlier - period};
  std::vector<double> watts;
  for (const Update& update : series.updates) {
    edges.push_back(seconds(update.end - series.from) - earlier);
    watts.push_back(update.watts);
  }
  const Stairs power(edges, std::move(watts));
  std::size_t near = 0;
  double sum = 0;
  for (const Interval& interval : intervals) {
    sum -= power.until(interval.start, near);
    sum += power.until(interval.end, near);
  }
  return sum;
}

/// The fit takes power readings that stand in for a counter to be its steps. But they trail the
/// power, so this much of each interval among them may get its neighbor's.
double misplaced_seconds(const Series& series, std::span<const Interval> intervals) {
  constexpr double trail = 0.2;
  double sum = 0;
  auto first = series.bridges.begin();
  for (const Interval& interval : intervals) {
    while (first != series.bridges.end() && first->end <= interval.start) ++first;
    double overlap = 0;
    for (auto bridge = first; bridge != series.bridges.end() && bridge->start < interval.end;
         ++bridge)
      overlap += std::min(bridge->end, interval.end) - std::max(bridge->start, interval.start);
    sum += std::min(overlap, trail);
  }
  return sum;
}

}  // namespace

StretchFit::StretchFit(std::span<const Segment> segments, const Timeline& timeline,
                       Calibrator& calibrator)
    : calibrator_(calibrator),
      series_(recover_updates(segments, calibrator.traits())),
      model_(series_, timeline, calibrator.observe(series_)),
      searched_(calibrator.search_due(model_)),
      candidates_(searched_ ? calibrator.search(model_) : std::vector{calibrator.recall(model_)}),
      response_(model_, candidates_.front().timing),
      power_(solve(calibrator)) {
  const double lowest = series_.least_watts;
  const auto idle = calibrator.traits().idle;
  floor_ = idle ? 0.7 * std::min(idle->value, lowest) : lowest / 10;
  const SensorTraits& traits = calibrator.traits();
  credible_ = traits.limit ? HUGE_VAL : 1.8 * series_.peak_watts;
  if (const auto limit = traits.limit ? traits.limit : traits.rated) {
    // Readings above the limit show that the device can draw that much.
    const double most = std::max(limit->value, series_.peak_watts);
    credible_ = std::min(credible_, 1.02 * most);
    ceiling_ = 1.4 * most;
  }
}

FittedPower StretchFit::solve(Calibrator& calibrator) {
  Prior& prior = candidates_.front().prior;
  const Solution solution(response_, prior.variances());
  if (!searched_ && solution.surprising()) {
    calibrator.adapt(response_, prior);
    return {model_, timing(), Solution(response_, prior.variances()).sizes()};
  }
  routine_ =
      !searched_ && model_.cells.turns.empty() && !series_.has_holes() && series_.bridges.empty();
  return {model_, timing(), solution.sizes()};
}

Joules StretchFit::joules(Interval whole) const {
  Joules sum;
  for_each_cell(
      whole, [&](std::size_t /*cell*/, Interval /*part*/, double joules) { sum.value += joules; });
  return sum;
}

const Solution& StretchFit::wide() const {
  if (!wide_) wide_.emplace(response_, candidates_.front().prior.widened());
  return *wide_;
}

Uncertainty StretchFit::uncertainty(std::span<const Interval> intervals) const {
  Uncertainty error = wide().uncertainty(exposure(model_, timing(), intervals));
  // In a loop, the next stretch will be misread in much the same way as this one.
  if (intervals.size() >= Cells::loop_count) {
    error.variance /= 2;
    error.bias = std::sqrt(error.bias * error.bias + error.variance);
  }
  error.bias += unknown_watts() / 2 * misplaced_seconds(series_, intervals);
  if (!model_.crowded()) return error;
  for (const Interval& interval : intervals) {
    for_each_cell(interval, [&](std::size_t cell, Interval part, double /*joules*/) {
      error.bias +=
          unknown_watts() * part.length() * model_.makeups[cells().role_of[cell]].unmodelled;
    });
  }
  return error;
}

const std::vector<std::pair<double, FittedPower>>& StretchFit::rivals() const {
  if (!rivals_.empty()) return rivals_;
  rivals_.emplace_back(1, FittedPower(model_, timing(), wide().sizes()));
  for (const Timing& bound : calibrator_.bounds())
    rivals_.emplace_back(0.5, power_under(model_, bound, candidates_.front().prior));
  const std::vector<Candidate> others =
      searched_ ? std::vector(candidates_.begin() + 1, candidates_.end())
                : calibrator_.recall_rivals(model_);
  for (const Candidate& other : others)
    rivals_.emplace_back(other.probability, power_under(model_, other.timing, other.prior));
  return rivals_;
}

/// The variance of the energy over the other accounts.
double StretchFit::scatter(std::span<const Interval> intervals) const {
  const double joules = power_.joules(intervals);
  double sum = 0;
  for (const auto& [weight, power] : rivals())
    sum += weight * std::pow(power.joules(intervals) - joules, 2);
  if (!calibrator_.traits().queued) return sum;
  // Lag and delay look alike in the readings, but only a delay moves energy out of a region. One
  // can hide where readings are rare.
  const double slip = 0.1 * std::abs(timing().delay) +
                      std::clamp(0.3 * (seconds(series_.doubt) - 0.015), 0.0, 0.01);
  for (const double later : {-slip, slip})
    sum += std::pow(power_.joules(intervals, later) - joules, 2) / 2;
  return sum;
}

/// Where calls are about as short as the doubt in the updates' times, a difference in power looks
/// like noise. So one may hide that is as large as the noise, unless the fit `added` a larger one.
double StretchFit::masked_joules(std::span<const Interval> intervals, double added,
                                 Joules spread) const {
  const double noise = spread.value * std::sqrt(static_cast<double>(series_.updates.size()));
  if (intervals.size() < Cells::loop_count || noise == 0) return 0;
  const double length = total_length(intervals);
  const double call = length / static_cast<double>(intervals.size());
  const double blur = 1 / (1 + std::pow(call / (3 * seconds(series_.doubt + 1ms)), 2));
  // Without a grid, the readings' age changes all the time, and hides more.
  const double part = series_.on_grid || series_.cumulative ? 0.5 : 2;
  return blur * std::min(part * noise / (1 + std::pow(added / noise, 2)), unknown_watts() * length);
}

double StretchFit::blind() const {
  if (series_.cumulative) return 0;
  double sum = 0;
  for (const auto& [other, probability] : calibrator_.timings())
    sum += probability * std::pow(blind_part(Seconds(other.averaging), series_.period), 2);
  return std::sqrt(sum);
}

Uncertainty StretchFit::doubt(std::span<const Interval> intervals, Joules joules,
                              Joules spread) const {
  const double length = total_length(intervals);
  const double added = joules.value - plain_joules(series_, timing(), intervals);
  const double excess = joules.value - credible_ * length;
  Uncertainty error = unseen_load(series_, intervals, joules.value / length, blind());
  const Eigen::Vector<double, 7> parts{
      error.bias,
      std::sqrt(scatter(intervals)),
      masked_joules(intervals, added, spread),
      0.02 * added,                                    // No model is exact.
      series_.cumulative ? 0 : 0.005 * joules.value,   // Nor is any averaging.
      joules.value - power_.joules(intervals),         // What the bounds took off the fit.
      excess > 0 ? excess + 0.06 * joules.value : 0};  // Enough that it is never resolved.
  error.bias = parts.norm();
  return error;
}

}  // namespace joulemark::detail::inline regions_folder
