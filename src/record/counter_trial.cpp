#include "record/counter_trial.h"

#include <cmath>

namespace joulemark::detail::inline record_folder {
namespace {

/// At the usual pace, a counter that reads lower keeps three quarters.
constexpr double enough = 0.83;
constexpr Nanos one_update = 90ms;
constexpr Nanos three_updates = 280ms;
/// A counter that is seen to stand still for longer is frozen, which the analysis deals with.
constexpr Nanos longest_standstill = 350ms;
constexpr int most_pauses = 8;

}  // namespace

CounterTrial::CounterTrial(const Channel& counter, const Channel& power, const Channel* backup,
                           Watts ceiling)
    : has_backup_(backup != nullptr),
      suspect_(counter.suspect),
      exact_(power.averaging == power.period),
      trusty_(!suspect_ && (!power.blind() || (has_backup_ && !backup->blind()))),
      ceiling_(ceiling) {}

/// Each reading tells of the time before it.
[[gnu::hot]] void CounterTrial::integrate_until(Nanos time) {
  const double length = seconds(time - std::exchange(sums_.time, time));
  const bool unread = has_backup_ && stage_ == Stage::pausing;
  sums_.power += (unread ? backup_ : power_).value_or(Watts{}).value * length;
  sums_.backup +=
      (unread || (has_backup_ && !exact_) ? backup_ : power_).value_or(Watts{}).value * length;
}

[[gnu::hot]] CounterTrial::Stretch CounterTrial::stretch() const {
  const auto [least, most] =
      std::minmax({sums_.power - start_.power, sums_.backup - start_.backup});
  return {sums_.time - start_.time, sums_.counted - start_.counted, least, most};
}

void CounterTrial::begin(Stage stage) {
  stage_ = stage;
  start_ = sums_;
  backup_at_start_ = backup_.value_or(Watts{});
}

[[gnu::hot]] void CounterTrial::add(const Channel& channel, const Reading& reading, Nanos time) {
  if (stage_ > Stage::watching) return;
  const double value = static_cast<double>(reading.value) * channel.scale;
  if (channel.quantity == Quantity::energy)
    return add_count(reading.ok() ? std::optional(value) : std::nullopt, time);
  const bool usable = reading.ok() && value <= ceiling_.value;
  (channel.quantity == Quantity::power ? power_ : backup_) =
      usable ? std::optional(Watts{value}) : std::nullopt;
  if (stage_ != Stage::reading) integrate_until(time);
  if (channel.quantity == Quantity::power && std::exchange(awaits_power_, false)) judge_update();
}

[[gnu::hot]] void CounterTrial::add_count(std::optional<double> joules, Nanos time) {
  const auto before = std::exchange(joules_, joules);
  if (std::exchange(read_at_, time) == 0ns) changed_at_ = time;
  const double gain = before && joules ? *joules - *before : -1;
  const bool usable =
      power_ && gain >= 0 && gain <= (ceiling_ * (time - changed_at_ + 200ms)).value;
  const bool paused = stage_ == Stage::pausing;
  if (gain != 0 || paused) changed_at_ = time;
  if (!usable || time - changed_at_ > longest_standstill) {
    // There is nothing to compare. A device that is away is waited for.
    integrate_until(time);
    in_doubt_ = aligned_ = false;
    const bool hopeless = time - changed_at_ > longest_standstill || (before && joules && !power_);
    return begin(hopeless || !active() ? Stage::watching : Stage::reading);
  }
  sums_.counted += gain;
  if (stage_ == Stage::reading) {
    awaits_power_ = awaits_power_ || gain > 0;
    return;
  }
  integrate_until(time);
  if (stage_ == Stage::pausing) return judge_pause();
  if (gain > 0) judge_watch();
}

void CounterTrial::judge_update() {
  integrate_until(read_at_);
  const auto [length, counted, least, most] = stretch();
  const double watts = power_.value_or(Watts{}).value;
  const bool steady =
      std::abs(watts - std::exchange(power_before_, Watts{watts}).value) < watts / 10;
  if (!std::exchange(aligned_, true)) {
    // It began before the first reading, so only a gross lack shows.
    in_doubt_ = in_doubt_ || counted < enough * watts * seconds(one_update);
    return begin(Stage::reading);
  }
  if (length < one_update) return;
  // Over one update, the doubt in its length alone is a fifth, and a blind reading may be any part.
  const bool brief = length < three_updates;
  const bool telling = trusty_ || !brief || (steady && counted < 1.3 * most);
  if (telling && counted >= (brief ? 0.9 : enough) * most) return begin(Stage::watching);
  kept_ = counted / std::max(least, 1e-9);
  in_doubt_ = kept_ < 0.8;
  if (brief || (!in_doubt_ && length < 1500ms)) return;
  if (!in_doubt_) return begin(Stage::watching);
  watts_while_read_ = counted / seconds(length);
  begin(exact_ && trusty_ ? Stage::spoiled : Stage::pausing);
}

void CounterTrial::judge_pause() {
  const auto [length, counted, least, most] = stretch();
  const double recovery =
      counted / std::max({watts_while_read_ * seconds(length), kept_ * least, 1e-9});
  // A load that rises in the pause can pass for a slight recovery, but hardly twice.
  const bool slight = recovery > 1.3 && kept_ < 0.65;
  const bool recovered = recovery > 3 || (slight && std::exchange(recovered_before_, true));
  // Otherwise the load may have changed, or another program may be reading too.
  const bool again = ++pauses_ < 3 && (slight || !trusty_);
  aligned_ = in_doubt_ = false;
  if (recovered) return begin(Stage::spoiled);
  begin(again ? Stage::reading : Stage::watching);
}

[[gnu::hot]] void CounterTrial::judge_watch() {
  const auto [length, counted, least, most] = stretch();
  if (suspect_ || pauses_ >= most_pauses) return begin(Stage::cleared);
  if (length < 2s) return;
  // A mean over a second trails by half of that. It proves this much, whatever blind readings say.
  const double proven = has_backup_ ? sums_.backup - start_.backup - backup_at_start_.value / 2 : 0;
  const double expected = std::max(least, proven);
  if (counted >= enough * expected) {
    if (length > 15s) begin(Stage::cleared);
    return;
  }
  kept_ = counted / expected;
  aligned_ = false;
  begin(trusty_ && exact_ ? Stage::spoiled : Stage::reading);
}

}  // namespace joulemark::detail::inline record_folder
