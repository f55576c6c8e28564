#include "record/pacing.h"

#include <algorithm>

#include "record/counter_trial.h"

namespace joulemark::detail::inline record_folder {
namespace {

using enum Pace::Duty;

/// The rest of a budget is for utilization, temperature and the like.
constexpr double part_for_energy = 0.75;
constexpr Nanos second_opinion = 500ms;
/// Readings this frequent still show when the updates happen.
constexpr Nanos twice_per_update = 45ms;
/// A counter that is read more rarely would be taken to have failed.
constexpr Nanos rarest_count = 12s;

const SensorCost* find(std::span<const SensorCost> sensors, Quantity quantity) {
  const auto found = std::ranges::find_if(
      sensors, [&](const SensorCost& entry) { return entry.sensor->channel.quantity == quantity; });
  return found != sensors.end() ? &*found : nullptr;
}

bool is_slow(Quantity quantity) {
  return quantity == Quantity::temperature || quantity == Quantity::clock ||
         quantity == Quantity::memory_clock;
}

Nanos usual_cadence(const Sensor& sensor, Nanos interval) {
  const Channel& channel = sensor.channel;
  // Two wraps between readings would look like one.
  if (channel.quantity == Quantity::energy) return std::min<Nanos>(interval, 5s);
  if (tells_power(channel.quantity))
    return channel.period >= 500ms ? std::max(interval, channel.period / 2) : interval;
  // These cost more to read than energy does, and change more slowly.
  if (sensor.slow_to_read || is_slow(channel.quantity))
    return std::clamp<Nanos>(50 * interval, 1s, std::max<Nanos>(interval, 5s));
  if (channel.quantity == Quantity::busy_time) return busy_time_interval(interval);
  return std::clamp<Nanos>(10 * interval, 200ms, std::max<Nanos>(interval, 1s));
}

const Channel* channel_of(std::span<const SensorCost> sensors, Quantity quantity) {
  const SensorCost* entry = find(sensors, quantity);
  return entry != nullptr ? &entry->sensor->channel : nullptr;
}

Pace usual_pace(const SensorCost& entry, std::span<const SensorCost> sensors, Nanos interval,
                double budget, CounterState counter) {
  const Channel* power = channel_of(sensors, Quantity::power);
  const Channel* backup = channel_of(sensors, Quantity::backup_power);
  const bool backup_leads = counter == CounterState::thinned &&
                            detail_beside_rare_counter(*power, backup) == Basis::backup_power;
  const Sensor& sensor = *entry.sensor;
  const Quantity quantity = sensor.channel.quantity;
  Pace pace{usual_cadence(sensor, interval), std::min<Nanos>(10 * entry.cost, 20ms), all};
  if (counter == CounterState::spoiled) return sensor.intrusive ? Pace{} : pace;
  if (counter == CounterState::on_trial && tells_energy(quantity)) {
    // Power that could do harm is read along with each change of the counter.
    const Nanos often = power->blind() ? CounterTrial::blind_pace : CounterTrial::pace;
    pace.cadence = sensor.intrusive && tells_power(quantity) ? 5 * CounterTrial::pace : often;
  } else if (quantity == Quantity::backup_power && !backup_leads) {
    // A long average is a second opinion even if it is read rarely. A short one is none.
    pace = sensor.channel.trails() ? Pace{std::max(interval, second_opinion), 0ns, edges} : Pace{};
  } else if (quantity == Quantity::energy && counter == CounterState::thinned) {
    pace.cadence = std::clamp<Nanos>(nanos(entry.cost / (0.3 * budget)), 2s, rarest_count);
    pace.duty = edges;
  } else if (counter == CounterState::thinned && tells_power(quantity) &&
             find(sensors, Quantity::energy)->cost > budget / 2 * rarest_count) {
    // So many pollers share the budget that even cheap readings add up.
    pace.cadence = std::max(pace.cadence, twice_per_update);
  }
  return pace;
}

template <class Chosen>
double load_of(std::span<const SensorCost> sensors, std::span<const Pace> paces, Chosen chosen) {
  double load = 0;
  for (std::size_t i = 0; i < sensors.size(); ++i) {
    if (chosen(i)) load += Seconds(sensors[i].cost) / paces[i].cadence;
  }
  return load;
}

/// Slows the costly ones among the chosen sensors alike, until they fit the budget.
template <class Chosen>
void fit(std::span<const SensorCost> sensors, std::span<Pace> paces, double budget, Chosen chosen) {
  const double load = load_of(sensors, paces, chosen);
  for (std::size_t i = 0; load > budget && i < sensors.size(); ++i) {
    const Quantity quantity = sensors[i].sensor->channel.quantity;
    // The two that tell a share are read as a pair.
    if (!chosen(i) || paces[i].duty == none || (sensors[i].cost == 0ns && !tells_share(quantity)))
      continue;
    // Power readings any rarer would leave gaps.
    const Seconds rarest = quantity == Quantity::energy ? rarest_count : 60s;
    const Seconds longest = tells_power(quantity) ? 2s : rarest;
    const Nanos slowed = nanos(std::min<Seconds>(paces[i].cadence * (load / budget), longest));
    paces[i].cadence = std::max(paces[i].cadence, slowed);
    paces[i].duty = std::min(paces[i].duty, tells_energy(quantity) ? cover : edges);
  }
}

}  // namespace

bool should_thin(std::span<const SensorCost> sensors, Nanos interval, double budget) {
  const SensorCost* counter = find(sensors, Quantity::energy);
  const SensorCost* power = find(sensors, Quantity::power);
  return counter != nullptr && power != nullptr && 2 * power->cost < counter->cost &&
         Seconds(counter->cost) / std::max(interval, twice_per_update) > part_for_energy * budget;
}

std::vector<Pace> plan_paces(std::span<const SensorCost> sensors, Nanos interval, double budget,
                             CounterState counter) {
  std::vector<Pace> paces;
  const SensorCost* power = find(sensors, Quantity::power);
  for (const SensorCost& entry : sensors)
    paces.push_back(usual_pace(entry, sensors, interval, budget, counter));
  const auto of_energy = [&](std::size_t i) {
    return tells_energy(sensors[i].sensor->channel.quantity);
  };
  fit(sensors, paces, (1 - part_for_energy) * budget, [&](std::size_t i) { return !of_energy(i); });
  if (counter == CounterState::on_trial) return paces;
  const SensorCost* counting = find(sensors, Quantity::energy);
  const double left = part_for_energy * budget;
  const bool tight = counter == CounterState::sound && counting != nullptr && power != nullptr &&
                     power->cost > 0ns && Seconds(counting->cost + power->cost) / interval > left;
  for (std::size_t i = 0; tight && i < sensors.size(); ++i) {
    if (!tells_power(sensors[i].sensor->channel.quantity) || paces[i].duty == none) continue;
    // Beside a counter, power readings are only a second opinion, and give way first.
    const bool affordable = Seconds(sensors[i].cost) / second_opinion < left / 4;
    paces[i] = affordable ? Pace{std::max(interval, second_opinion), 0ns, edges} : Pace{};
  }
  const auto is_main = [&](std::size_t i) { return of_energy(i) && paces[i].duty == all; };
  fit(sensors, paces, left / 2, [&](std::size_t i) { return of_energy(i) && !is_main(i); });
  fit(sensors, paces,
      std::max(left - load_of(sensors, paces, of_energy) + load_of(sensors, paces, is_main),
               left / 2),
      is_main);
  return paces;
}

}  // namespace joulemark::detail::inline record_folder
