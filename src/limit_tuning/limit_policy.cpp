#include "limit_tuning/limit_policy.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimize/objective.h"

namespace joulemark::detail::inline limit_tuning_folder {
namespace {

optimize::Measurement per_step(const StepTotals& totals, Watts limit) {
  return {limit, totals.joules_each(), totals.time_each()};
}

using optimize::Measurement;

constexpr Seconds sensor_delay{0.15};
/// While a limit is held, it is checked ever less often, down to this.
constexpr Seconds longest_check{20};
/// Past the first, a step is no longer compared with the probes. Past the second, they are
/// repeated.
constexpr double same_work = 0.04;
constexpr double drift_tolerance = 0.1;

/// In time or power, whichever is more.
double difference(const Measurement& now, const Measurement& then) {
  return std::max(std::abs(std::log(now.seconds / then.seconds)),
                  std::abs(std::log((now.joules / now.seconds) / (then.joules / then.seconds))));
}

}  // namespace

LimitPolicy::LimitPolicy(const std::vector<Watts>& limits,
                         const optimize::PowerLimitOptions& options, const Pacing& pacing)
    : fresh_(limits, options),
      pacing_(pacing),
      limit_count_(limits.size()),
      most_slowdown_(Objective::of(options.selector, {1}).most_slowdown),
      search_(fresh_) {
  begin_search();
  schedule_.skipped += pacing_.wait_steps;
}

bool LimitPolicy::adopt(const LimitTable& curve) {
  optimize::PowerLimitSearch search = fresh_;
  for (const Measurement& measurement : curve.measurements) search.tell(measurement);
  if (search.ask()) return false;
  search_ = std::move(search);
  result_ = {.curve = {.per_step = curve.per_step}, .cached = true};
  holding_ = curve.per_step;  // Otherwise a probe of the highest limit must give it a scale.
  if (holding_) schedule_.limit = search_.best().value_or(schedule_.limit);
  return true;
}

void LimitPolicy::begin_search() {
  search_ = fresh_;
  result_ = {.searches = result_.searches + 1, .saved = result_.saved};
  holding_ = confirming_ = false;
  held_ = {};
  steady_ = drifting_ = 0;
  move_to(search_.ask().value_or(Watts{}));
}

int LimitPolicy::steps_in(Seconds length) const {
  if (step_time_ <= Seconds{}) return 0;
  return static_cast<int>(std::clamp(std::ceil(length / step_time_), 0.0, 1e8));
}

void LimitPolicy::measure_for(Seconds length, double least_steps) {
  schedule_.skipped = 0;
  // A tenth more, so that a second round is seldom needed.
  schedule_.measured = std::max({steps_in(length * 1.1), static_cast<int>(least_steps), 1});
  schedule_.trailing =
      step_time_ * schedule_.measured > 2 * longest_check ? 0 : steps_in(sensor_delay);
}

void LimitPolicy::move_to(Watts limit) {
  measure_for(pacing_.shortest_probe, pacing_.measured_steps);
  schedule_.limit = limit;
  schedule_.skipped = std::max(pacing_.warmup_steps, steps_in(settling_time));
}

bool LimitPolicy::observe(const StepTotals& totals) {
  // A program's first moments are unlike the rest, and would make the highest limit look slow.
  const bool starting = step_time_ <= Seconds{} && totals.seconds < pacing_.shortest_probe;
  if (totals.steps > 0) step_time_ = totals.seconds / totals.steps;
  if (totals.steps <= 0 || starting) {
    move_to(schedule_.limit);
    return false;
  }
  pending_.add(totals);
  if (pending_.seconds < pacing_.shortest_probe || pending_.steps < pacing_.measured_steps) {
    measure_for(pacing_.shortest_probe - pending_.seconds, pacing_.measured_steps - pending_.steps);
    return false;
  }
  const StepTotals whole = std::exchange(pending_, {});
  if (!holding_) return probe(whole);
  hold(whole);
  return false;
}

void LimitPolicy::scale_cached_curve(const Measurement& highest) {
  const double scale = highest.seconds / reference().seconds;
  for (const Measurement& point : std::vector(search_.measurements()))
    search_.tell({point.limit, point.joules * scale, point.seconds * scale});
  result_.curve.per_step = confirming_ = true;
  if (difference(highest, reference()) > drift_tolerance) begin_search();
}

/// All else is judged against it. A sweep of all limits has neighbors that vouch for it.
bool LimitPolicy::doubts_highest() const {
  const std::vector<Measurement>& all = search_.measurements();
  return all.size() < limit_count_ || std::ranges::min(all, {}, &Measurement::seconds).seconds <
                                          all.front().seconds * (1 - same_work);
}

bool LimitPolicy::probe(const StepTotals& totals) {
  const Measurement step = per_step(totals, schedule_.limit);
  if (!result_.curve.per_step) scale_cached_curve(step);
  // Of two probes, the faster counts, because a stall only ever adds time.
  const bool again =
      std::ranges::count(search_.measurements(), step.limit, &Measurement::limit) > 0;
  if (!again || step.seconds < reference().seconds) search_.tell(step);
  std::optional<Watts> next = search_.ask();
  if (!next && !std::exchange(confirming_, true) && doubts_highest())
    next = search_.measurements().front().limit;
  move_to(next ? *next : search_.best().value_or(schedule_.limit));
  holding_ = !next;
  return holding_;
}

Measurement LimitPolicy::reference() const {
  return *std::ranges::find(search_.measurements(), schedule_.limit, &Measurement::limit);
}

void LimitPolicy::hold(const StepTotals& totals) {
  const Measurement step = per_step(totals, schedule_.limit);
  const Measurement& highest = search_.measurements().front();
  const double change = difference(step, reference());
  const bool lowered = step.limit != highest.limit;
  const bool too_slow = lowered && step.seconds > highest.seconds * (most_slowdown_ + same_work);
  if (change <= drift_tolerance && !too_slow) {
    drifting_ = 0;
    if (change <= same_work) held_.add(totals);
    if (change <= same_work && lowered)
      result_.saved += highest.joules * totals.steps - totals.joules;
    const Seconds length = pacing_.shortest_probe * std::exp2(std::min(++steady_, 20) / 2.0 - 0.5);
    measure_for(std::min(length, longest_check), pacing_.measured_steps);
  } else if (++drifting_ < patience_) {
    measure_for(pacing_.shortest_probe, pacing_.measured_steps);
  } else {
    // Work that never settles must not be searched all the time.
    patience_ = steady_ >= 4 || result_.cached ? 2 : std::min(2 * patience_, 1024);
    begin_search();
  }
}

std::optional<Seconds> LimitPolicy::longest_probe_step() const {
  const std::vector<Measurement>& all = search_.measurements();
  if (holding_ || all.empty() || schedule_.limit == all.front().limit) return std::nullopt;
  return std::max(20 * step_time_, Seconds(2));
}

TuningResult LimitPolicy::result() const {
  TuningResult result = result_;
  result.curve.measurements = search_.measurements();
  result.held_steps = held_.steps;
  const bool lowered = holding_ && schedule_.limit != result.curve.measurements.front().limit;
  if (holding_)
    result.chosen = lowered && held_.steps > 0 ? per_step(held_, schedule_.limit) : reference();
  return result;
}

}  // namespace joulemark::detail::inline limit_tuning_folder
