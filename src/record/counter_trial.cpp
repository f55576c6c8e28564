#include "record/counter_trial.h"

namespace joulemark::detail {
namespace {

constexpr double enough = 0.8;
constexpr Nanos one_update = 90ms;
constexpr Nanos three_updates = 280ms;

}  // namespace

CounterTrial::CounterTrial(const Channel& counter, const Channel& power, const Channel* backup,
                           Watts ceiling)
    : has_backup_(backup != nullptr),
      exact_(power.window == power.period),
      trusty_(!counter.suspect && (!power.blind() || (has_backup_ && !backup->blind()))),
      ceiling_(ceiling) {}

void CounterTrial::integrate_until(Nanos time) {
  const double length = seconds(time - std::exchange(sums_.time, time));
  sums_.power += power_.value_or(Watts{}).value * length;
  sums_.backup += (has_backup_ && !exact_ ? backup_ : power_).value_or(Watts{}).value * length;
}

void CounterTrial::restart() {
  start_ = sums_;
  reads_ = 0;
}

void CounterTrial::add(const Channel& channel, const Reading& reading, Nanos time) {
  if (over()) return;
  const double value = static_cast<double>(reading.value) * channel.scale;
  if (channel.quantity == Quantity::energy)
    return add_count(reading.ok() ? std::optional(value) : std::nullopt, time);
  const bool usable = reading.ok() && value <= ceiling_.value;
  (channel.quantity == Quantity::power ? power_ : backup_) =
      usable ? std::optional(Watts{value}) : std::nullopt;
  if (channel.quantity == Quantity::power && std::exchange(awaits_power_, false)) judge_update();
}

void CounterTrial::add_count(std::optional<double> joules, Nanos time) {
  const auto before = std::exchange(joules_, joules);
  read_at_ = time;
  if (!before || !joules || !power_ || *joules < *before) {
    // Without both there is nothing to compare. A device that is away is waited for.
    if (joules && time - began_.value_or(time) > 2s) stage_ = Stage::cleared;
    began_ = joules ? std::optional(began_.value_or(time)) : std::nullopt;
    in_doubt_ = aligned_ = false;
    integrate_until(time);
    return restart();
  }
  sums_.counted += *joules - *before;
  ++reads_;
  if (stage_ == Stage::pausing) {
    integrate_until(time);
    judge_pause();
  } else if (*joules != *before) {
    awaits_power_ = true;
  } else if (time - sums_.time > three_updates + one_update) {
    aligned_ = awaits_power_ = true;
  }
}

/// The power reading is the one that came with the update, and tells of the time before it.
void CounterTrial::judge_update() {
  integrate_until(read_at_);
  const Nanos length = sums_.time - start_.time;
  const double counted = sums_.counted - start_.counted;
  if (!std::exchange(aligned_, true)) {
    // It began before the first reading, so only a gross lack shows.
    in_doubt_ =
        in_doubt_ || counted < enough * power_.value_or(Watts{}).value * seconds(one_update);
    return restart();
  }
  if (length < one_update) return;
  const auto [least, most] =
      std::minmax({sums_.power - start_.power, sums_.backup - start_.backup});
  const bool often = reads_ * pace * 3 / 2 >= length;
  // Over one update, the doubt in its length alone is a fifth.
  if (counted >= (length < three_updates ? 0.9 : enough) * most && often) {
    stage_ = Stage::cleared;
    return;
  }
  kept_ = counted / std::max(least, 1e-9);
  in_doubt_ = kept_ < enough;
  if (length < three_updates) return;
  if (!in_doubt_) return try_again();
  if (trusty_ && counted > 0) {
    stage_ = Stage::spoiled;
    return;
  }
  watts_while_read_ = counted / seconds(length);
  stage_ = Stage::pausing;
  restart();
}

void CounterTrial::judge_pause() {
  const double counted = sums_.counted - start_.counted;
  const double watts = counted / seconds(sums_.time - start_.time);
  const double said =
      has_backup_ ? backup_.value_or(Watts{}).value : power_.value_or(Watts{}).value;
  constexpr double recovery = 1.3;
  if (counted == 0) {
    stage_ = Stage::cleared;  // It is frozen, which the analysis can see.
  } else if (watts > recovery * watts_while_read_ && watts > recovery * kept_ * said) {
    stage_ = Stage::spoiled;
  } else {
    try_again();
  }
}

/// The load may have changed, or another program may be reading too.
void CounterTrial::try_again() {
  aligned_ = stage_ == Stage::reading;
  stage_ = ++rounds_ < 3 ? Stage::reading : Stage::cleared;
  in_doubt_ = false;
  restart();
}

}  // namespace joulemark::detail
