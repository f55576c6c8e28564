#include "regions/timing_search.h"

namespace joulemark::detail::inline regions_folder {
namespace {

double shift_of(const Timing& timing) { return timing.lag + timing.delay; }

/// A sensor that publishes in steps does so a little after the time that it measured.
double usual_lag_of(const SensorTraits& traits, double period) {
  return !traits.cumulative || traits.period > 5ms ? std::min(period * 0.015, 0.0015) : 0;
}

}  // namespace

TimingSearch::TimingSearch(const FitModel& model, const SensorTraits& traits, Nanos averaging)
    : model_(model),
      queued_(traits.queued),
      averaging_(traits.cumulative ? 0 : std::max(seconds(averaging), 1e-6)),
      doubt_(seconds(model.series.doubt)),
      usual_lag_(usual_lag_of(traits, model.period)),
      lag_room_(doubt_ + 3 * usual_lag_ + (queued_ ? 0.001 : 0)),
      stride_(std::max(lag_room_ / 24, std::clamp(traits.cumulative ? HUGE_VAL : averaging_ / 3,
                                                  model.period / 16, model.period / 10))),
      fine_(std::clamp(model.cells.commonest().mean_length() / 4, std::min(lag_room_ / 12, stride_),
                       stride_)) {}

Timing TimingSearch::timing_of(double shift, double ramp) const {
  const bool late = queued_ && std::abs(shift - usual_lag_) > lag_room_;
  const double lag = late ? std::clamp(shift, usual_lag_ - doubt_, usual_lag_ + doubt_) : shift;
  return {averaging_, lag, shift - lag, ramp};
}

/// How unlikely a timing is before any reading is seen, as a deviance.
double TimingSearch::penalty(const Timing& timing) const {
  constexpr double any_at_all = 8;
  double sum = std::pow((timing.lag - usual_lag_) / (doubt_ + 2 * usual_lag_ + 1e-6), 2);
  // Power comes before its mark only if the clocks differ, or the mark was logged late.
  if (timing.delay != 0)
    sum += any_at_all + std::pow(timing.delay / (timing.delay > 0 ? 0.04 : 0.02), 2);
  if (timing.ramp > 0) sum += any_at_all + timing.ramp / 0.05;
  return sum;
}

double TimingSearch::deviance(const Timing& timing, std::span<const double> variances) const {
  return Solution(Response(model_, timing), variances).deviance();
}

Candidate TimingSearch::rough() const {
  Candidate candidate{timing_of(usual_lag_, 0), Prior(model_)};
  candidate.deviance =
      candidate.prior.fit(Response(model_, candidate.timing), Prior::Groups::stay, 4);
  return candidate;
}

std::optional<Candidate> TimingSearch::plain_if_enough(const Timing& timing) const {
  if (!model_.has_loops() || model_.expects()) return std::nullopt;
  Candidate plain{timing_of(usual_lag_, 0), Prior(model_)};
  const Response response(model_, plain.timing);
  plain.prior.ignore_loops();
  plain.prior.fit(response, Prior::Groups::stay, 4);
  plain.prior.fit(response, Prior::Groups::rise, 20);
  // The wide prior discounts what a loop's first and last moments seem to show.
  const double with = deviance(timing, plain.prior.widened()) + penalty(timing);
  const double without = Solution(response, plain.prior.widened_without_loops()).deviance();
  // It is unlikely that none of several regions matters.
  const auto levels = std::ranges::count(model_.groups, Family::level, &FitModel::Group::family);
  return without + 6 * static_cast<double>(levels) < with ? std::optional(plain) : std::nullopt;
}

std::vector<Candidate> TimingSearch::refine(const Candidate& start) const {
  constexpr double too_far_behind = 15;
  constexpr std::size_t most = 4;
  std::vector<Candidate> found{start};
  polish(found[0], false);
  const std::vector<Scored> dips = scan(start);
  for (const Scored& dip : dips) {
    if (dip.deviance > dips.front().deviance + too_far_behind || found.size() == most) break;
    const auto same = [&](const Candidate& other) {
      return std::abs(shift_of(dip.timing) - shift_of(other.timing)) < fine_ &&
             dip.timing.ramp == other.timing.ramp &&
             (dip.timing.delay == 0) == (other.timing.delay == 0);
    };
    if (std::ranges::any_of(found, same)) continue;
    Candidate& other = found.emplace_back(Candidate{dip.timing, start.prior});
    other.prior.fit(Response(model_, dip.timing), Prior::Groups::stay, 2);
    polish(other, true);
    // A lead counts only as far as it holds under the wide prior, which distrusts single edges.
    const std::vector<double> wide = other.prior.widened();
    const auto score = [&](const Timing& timing) {
      return deviance(timing, wide) + penalty(timing);
    };
    other.deviance =
        std::max(other.deviance, found[0].deviance + score(other.timing) - score(found[0].timing));
  }
  return found;
}

std::vector<double> TimingSearch::shifts_to_try() const {
  constexpr double longest_delay = 0.08;
  constexpr double longest_lead = 0.03;
  const auto fine_steps = static_cast<int>(lag_room_ / fine_);
  std::vector<double> shifts;
  for (int step = -fine_steps; step <= fine_steps; ++step)
    shifts.push_back(usual_lag_ + step * fine_);
  const double coarse = std::max(stride_, 0.005);
  for (int step = 1; queued_ && step * coarse <= longest_delay; ++step) {
    const double beyond = lag_room_ + (step - 0.5) * coarse;
    shifts.push_back(usual_lag_ + beyond);
    if (step * coarse <= longest_lead) shifts.push_back(usual_lag_ - beyond);
  }
  std::ranges::sort(shifts);
  return shifts;
}

/// The timings on a grid that fit better than their neighbors, the best first.
std::vector<TimingSearch::Scored> TimingSearch::scan(const Candidate& start) const {
  const std::vector<double> wide = start.prior.widened();
  const auto rows = static_cast<double>(model_.series.updates.size());
  const auto scored = [&](double shift, double ramp) {
    const Timing timing = timing_of(shift, ramp);
    const Response response(model_, timing);
    const Solution solution(response, wide);
    // As if the whole prior were scaled to fit.
    const double misfit = std::max(solution.misfit(), 1e-3);
    return Scored{timing,
                  solution.deviance() + rows * (std::log(misfit) - misfit) + penalty(timing)};
  };
  std::vector<Scored> grid;
  for (const double shift : shifts_to_try()) grid.push_back(scored(shift, 0));
  std::vector<Scored> dips;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    const auto near =
        std::span(grid).first(std::min(i + 2, grid.size())).subspan(i > 0 ? i - 1 : 0);
    if (&*std::ranges::min_element(near, {}, &Scored::deviance) == &grid[i])
      dips.push_back(grid[i]);
  }
  if (queued_) {
    // A ramp looks much like a delay of nearly its own length.
    const double late = shift_of(std::ranges::min(grid, {}, &Scored::deviance).timing);
    std::vector<Scored> ramps;
    for (const double ramp : {0.015, 0.04, 0.1, 0.25}) {
      ramps.push_back(scored(usual_lag_, ramp));
      if (late - 0.7 * ramp > stride_) ramps.push_back(scored(late - 0.7 * ramp, ramp));
    }
    dips.push_back(std::ranges::min(ramps, {}, &Scored::deviance));
  }
  std::ranges::stable_sort(dips, {}, &Scored::deviance);
  return dips;
}

/// Fits the prior and the timing in turn.
void TimingSearch::polish(Candidate& candidate, bool may_delay) const {
  const double stride = candidate.timing.delay == 0 && candidate.timing.ramp == 0 ? fine_ : stride_;
  for (const double step : {stride / 2, stride / 6}) {
    candidate.prior.fit(Response(model_, candidate.timing), Prior::Groups::rise, 5);
    descend(candidate, step, may_delay);
  }
  candidate.deviance =
      candidate.prior.fit(Response(model_, candidate.timing), Prior::Groups::rise, 10) +
      penalty(candidate.timing);
}

/// Moves the timing in steps and half steps for as long as it fits better.
void TimingSearch::descend(Candidate& candidate, double step, bool may_delay) const {
  const std::vector<double>& variances = candidate.prior.variances();
  Timing& timing = candidate.timing;
  double least = deviance(timing, variances) + penalty(timing);
  const auto improves = [&](double later, double slower) {
    const Timing tried = timing_of(shift_of(timing) + later, timing.ramp + slower);
    if (tried.ramp < 0 || (!may_delay && tried.delay != 0)) return false;
    const double score = deviance(tried, variances) + penalty(tried);
    if (score >= least - 0.1) return false;
    least = score;
    timing = tried;
    return true;
  };
  const auto follow = [&](double later, double slower) {
    const double sign = improves(later, slower) ? 1 : -1;
    for (int move = 0; move < 8 && improves(sign * later, sign * slower); ++move) {
    }
  };
  for (const double size : {step, step / 2}) {
    follow(size, 0);
    if (timing.ramp == 0) continue;
    follow(0, size * (1 + timing.ramp / 0.04));
    follow(-size, 1.3 * size);
  }
}

std::vector<Timing> TimingSearch::bounds(const Candidate& best) const {
  const std::vector<double> wide = best.prior.widened();
  const double least = deviance(best.timing, wide);
  // What is known of the shift where the readings say nothing.
  const double spread = doubt_ / 2 + 2 * usual_lag_ + (queued_ ? 0.01 : 1e-6);
  const auto moved_by = [&](double step) {
    Timing timing = best.timing;
    const bool late = queued_ && (timing.delay != 0 || std::abs(step) > lag_room_);
    (late ? timing.delay : timing.lag) += step;
    return timing;
  };
  const auto rise = [&](double step) {
    return deviance(moved_by(step), wide) - least + std::pow(step / spread, 2);
  };
  std::vector<Timing> result;
  for (double step : {-stride_ / 16, stride_ / 16}) {
    double risen = rise(step);
    while (risen < 1) risen = rise(step *= 2);
    result.push_back(moved_by(step / std::sqrt(std::min(risen, 4.0))));
  }
  return result;
}

}  // namespace joulemark::detail::inline regions_folder
