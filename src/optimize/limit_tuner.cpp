#include "optimize/limit_tuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace joulemark::detail {
namespace {

using optimize::Measurement;

/// For a driver to apply a limit, and for the clocks to follow.
constexpr Seconds settling_time{0.3};
constexpr Seconds sensor_delay{0.15};
/// While a limit is held, it is checked ever less often, down to this.
constexpr Seconds longest_check{20};
constexpr double drift_tolerance = 0.1;

bool has_drifted(const Measurement& now, const Measurement& then) {
  const auto differs = [](double ratio) { return std::abs(std::log(ratio)) > drift_tolerance; };
  return differs(now.seconds / then.seconds) ||
         differs((now.joules / now.seconds) / (then.joules / then.seconds));
}

}  // namespace

LimitTuner::LimitTuner(optimize::PowerLimitSearch search, const Pacing& pacing)
    : fresh_(std::move(search)), pacing_(pacing), search_(fresh_) {
  begin_search();
  order_.skipped += pacing_.wait_steps;
}

bool LimitTuner::adopt(const StoredCurve& curve) {
  optimize::PowerLimitSearch search = fresh_;
  for (const Measurement& measurement : curve.measurements) search.tell(measurement);
  if (search.ask()) return false;
  search_ = std::move(search);
  result_ = {.curve = {.per_step = curve.per_step}, .cached = true};
  holding_ = true;
  order_.limit = search_.best().value_or(order_.limit);
  return true;
}

void LimitTuner::begin_search() {
  search_ = fresh_;
  result_ = {.searches = result_.searches + 1, .saved = result_.saved};
  holding_ = false;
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

bool LimitTuner::probe(const Tract& tract) {
  search_.tell(tract.per_step(order_.limit));
  const std::optional<Watts> next = search_.ask();
  holding_ = !next;
  move_to(next ? *next : search_.best().value_or(order_.limit));
  return holding_;
}

Measurement LimitTuner::reference() const {
  return *std::ranges::find(search_.measurements(), order_.limit, &Measurement::limit);
}

void LimitTuner::hold(const Tract& tract) {
  const Measurement step = tract.per_step(order_.limit);
  if (!std::exchange(result_.curve.per_step, true)) {
    const double scale = step.seconds / reference().seconds;
    for (const Measurement& own : std::vector(search_.measurements()))
      search_.tell({own.limit, own.joules * scale, own.seconds * scale});
  }
  if (!has_drifted(step, reference())) {
    drifting_ = 0;
    held_.add(tract);
    result_.saved += search_.measurements().front().joules * tract.steps - tract.joules;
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

TuningResult LimitTuner::result() const {
  TuningResult result = result_;
  result.curve.measurements = search_.measurements();
  result.held_steps = held_.steps;
  if (holding_) result.chosen = held_.steps > 0 ? held_.per_step(order_.limit) : reference();
  return result;
}

}  // namespace joulemark::detail
