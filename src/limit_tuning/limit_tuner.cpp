#include "limit_tuning/limit_tuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimize/objective.h"

namespace joulemark::detail {
namespace {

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

LimitTuner::LimitTuner(const std::vector<Watts>& limits, const optimize::PowerLimitOptions& options,
                       const Pacing& pacing)
    : fresh_(limits, options),
      pacing_(pacing),
      limit_count_(limits.size()),
      most_slowdown_(Objective::of(options.selector, {1}).most_slowdown),
      search_(fresh_) {
  begin_search();
  order_.skipped += pacing_.wait_steps;
}

bool LimitTuner::adopt(const StoredCurve& curve) {
  optimize::PowerLimitSearch search = fresh_;
  for (const Measurement& measurement : curve.measurements) search.tell(measurement);
  if (search.ask()) return false;
  search_ = std::move(search);
  result_ = {.curve = {.per_step = curve.per_step}, .cached = true};
  holding_ = curve.per_step;  // Otherwise a probe of the highest limit must give it a scale.
  if (holding_) order_.limit = search_.best().value_or(order_.limit);
  return true;
}

void LimitTuner::begin_search() {
  search_ = fresh_;
  result_ = {.searches = result_.searches + 1, .saved = result_.saved};
  holding_ = confirming_ = false;
  held_ = {};
  steady_ = drifting_ = 0;
  move_to(search_.ask().value_or(Watts{}));
}

int LimitTuner::steps_in(Seconds length) const {
  if (step_time_ <= Seconds{}) return 0;
  return static_cast<int>(std::clamp(std::ceil(length / step_time_), 0.0, 1e8));
}

void LimitTuner::measure_for(Seconds length, double least_steps) {
  order_.skipped = 0;
  // A tenth more, so that a second round is seldom needed.
  order_.measured = std::max({steps_in(length * 1.1), static_cast<int>(least_steps), 1});
  order_.trailing = step_time_ * order_.measured > 2 * longest_check ? 0 : steps_in(sensor_delay);
}

void LimitTuner::move_to(Watts limit) {
  measure_for(pacing_.shortest_probe, pacing_.measured_steps);
  order_.limit = limit;
  order_.skipped = std::max(pacing_.warmup_steps, steps_in(settling_time));
}

bool LimitTuner::observe(const Tract& tract) {
  // A program's first moments are unlike the rest, and would make the highest limit look slow.
  const bool starting = step_time_ <= Seconds{} && tract.seconds < pacing_.shortest_probe;
  if (tract.steps > 0) step_time_ = tract.seconds / tract.steps;
  if (tract.steps <= 0 || starting) {
    move_to(order_.limit);
    return false;
  }
  pending_.add(tract);
  if (pending_.seconds < pacing_.shortest_probe || pending_.steps < pacing_.measured_steps) {
    measure_for(pacing_.shortest_probe - pending_.seconds, pacing_.measured_steps - pending_.steps);
    return false;
  }
  const Tract whole = std::exchange(pending_, {});
  if (!holding_) return probe(whole);
  hold(whole);
  return false;
}

void LimitTuner::scale_cached_curve(const Measurement& highest) {
  const double scale = highest.seconds / reference().seconds;
  for (const Measurement& own : std::vector(search_.measurements()))
    search_.tell({own.limit, own.joules * scale, own.seconds * scale});
  result_.curve.per_step = confirming_ = true;
  if (difference(highest, reference()) > drift_tolerance) begin_search();
}

/// All else is judged against it. A sweep of all limits has neighbors that vouch for it.
bool LimitTuner::doubts_highest() const {
  const std::vector<Measurement>& all = search_.measurements();
  return all.size() < limit_count_ || std::ranges::min(all, {}, &Measurement::seconds).seconds <
                                          all.front().seconds * (1 - same_work);
}

bool LimitTuner::probe(const Tract& tract) {
  const Measurement step = tract.per_step(order_.limit);
  if (!result_.curve.per_step) scale_cached_curve(step);
  // Of two probes, the faster counts, because a stall only ever adds time.
  const bool again =
      std::ranges::count(search_.measurements(), step.limit, &Measurement::limit) > 0;
  if (!again || step.seconds < reference().seconds) search_.tell(step);
  std::optional<Watts> next = search_.ask();
  if (!next && !std::exchange(confirming_, true) && doubts_highest())
    next = search_.measurements().front().limit;
  move_to(next ? *next : search_.best().value_or(order_.limit));
  holding_ = !next;
  return holding_;
}

Measurement LimitTuner::reference() const {
  return *std::ranges::find(search_.measurements(), order_.limit, &Measurement::limit);
}

void LimitTuner::hold(const Tract& tract) {
  const Measurement step = tract.per_step(order_.limit);
  const Measurement& highest = search_.measurements().front();
  const double change = difference(step, reference());
  const bool lowered = step.limit != highest.limit;
  const bool too_slow = lowered && step.seconds > highest.seconds * (most_slowdown_ + same_work);
  if (change <= drift_tolerance && !too_slow) {
    drifting_ = 0;
    if (change <= same_work) held_.add(tract);
    if (change <= same_work && lowered)
      result_.saved += highest.joules * tract.steps - tract.joules;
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

std::optional<Seconds> LimitTuner::longest_probe_step() const {
  const std::vector<Measurement>& all = search_.measurements();
  if (holding_ || all.empty() || order_.limit == all.front().limit) return std::nullopt;
  return std::max(20 * step_time_, Seconds(2));
}

TuningResult LimitTuner::result() const {
  TuningResult result = result_;
  result.curve.measurements = search_.measurements();
  result.held_steps = held_.steps;
  const bool lowered = holding_ && order_.limit != result.curve.measurements.front().limit;
  if (holding_)
    result.chosen = lowered && held_.steps > 0 ? held_.per_step(order_.limit) : reference();
  return result;
}

}  // namespace joulemark::detail
