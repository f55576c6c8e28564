#include "record/poller.h"

#include <algorithm>

namespace joulemark::detail {
namespace {

bool is_slow(Quantity quantity) {
  return quantity == Quantity::temperature || quantity == Quantity::clock ||
         quantity == Quantity::memory_clock;
}

Nanos cadence_of(const Sensor& sensor, Nanos interval) {
  const Channel& channel = sensor.channel;
  switch (channel.quantity) {
    case Quantity::energy:
      // Two wraps between readings would look like one.
      return std::min<Nanos>(interval, 5s);
    case Quantity::power:
      return channel.period >= 500ms ? std::max(interval, channel.period / 2) : interval;
    default:
      // These cost more to read than energy does, and change more slowly.
      if (sensor.costly || is_slow(channel.quantity))
        return std::clamp<Nanos>(50 * interval, 1s, std::max<Nanos>(interval, 5s));
      if (channel.quantity == Quantity::busy_time) return busy_time_interval(interval);
      return std::clamp<Nanos>(10 * interval, 200ms, std::max<Nanos>(interval, 1s));
  }
}

}  // namespace

Poller::Poller(const std::vector<Sensor>& sensors, std::uint32_t first_channel, Nanos interval,
               const Clock& clock)
    : clock_(&clock), suspended_(clock.suspended()) {
  const bool has_counter = std::ranges::any_of(
      sensors, [](const Sensor& sensor) { return sensor.channel.quantity == Quantity::energy; });
  for (const Sensor& sensor : sensors) {
    entries_.push_back({sensor, first_channel++, cadence_of(sensor, interval)});
    const Channel& channel = sensor.channel;
    entries_.back().awaits_update = !has_counter && channel.stepped() && channel.period <= 200ms;
    cadence_ = std::min(cadence_, entries_.back().cadence);
  }
}

[[gnu::hot]] bool Poller::slept_since_last_poll(Nanos time) {
  constexpr Nanos shortest_sleep = 100ms;
  if (time - std::exchange(polled_, time) <= shortest_sleep) return false;
  const Nanos suspended = clock_->suspended();
  return suspended - std::exchange(suspended_, suspended) > shortest_sleep;
}

[[gnu::hot]] Nanos Poller::poll(const Demand& demand, Nanos slack, Batch& out) {
  Nanos time = clock_->time();
  const bool slept = slept_since_last_poll(time);
  const Entry* updated = nullptr;
  Nanos previous_read{};
  for (Entry& entry : entries_) {
    if (slept) entry.note({Outcome::lost, 0, "the machine was suspended"}, time, out);
    const bool demanded = entry.last_read < demand.read_after || entry.covered < demand.cover;
    if (entry.due > time + slack && !slept && !demanded) continue;
    const Reading reading = entry.sensor.read();
    // Readings taken together share one time, which keeps the log small.
    if (const Nanos after = clock_->time(); after - time > 200us) time = after;
    if (entry.sensor.channel.quantity == Quantity::energy && reading.ok() &&
        entry.value != reading.value) {
      updated = &entry;
      previous_read = entry.last_read;
    }
    entry.note(reading, time, out);
  }
  if (updated != nullptr) rest_after_update(*updated, previous_read);
  next_due_ = latest_time;
  for (const Entry& entry : entries_) {
    // The rarer readings do not wake anybody: they go along with the next frequent one.
    if (entry.cadence == cadence_) next_due_ = std::min(next_due_, entry.due);
  }
  return time - polled_;
}

/// A slow counter that has just been updated has nothing new until its next update. Once it has
/// proved punctual, the readings in between are skipped, except the last, which shows when that
/// was.
[[gnu::hot]] void Poller::rest_after_update(const Entry& counter, Nanos previous_read) {
  const Channel& channel = counter.sensor.channel;
  if (channel.suspect || channel.period < 3 * counter.cadence) return;
  const Nanos since = counter.last_read - std::exchange(last_update_, counter.last_read);
  const Nanos leeway = counter.cadence * 3 / 2;
  const bool punctual =
      abs(since - channel.period) < leeway && counter.last_read - previous_read < leeway;
  punctual_updates_ = punctual ? std::min(punctual_updates_ + 1, 5) : 0;
  if (punctual_updates_ < 5) return;
  for (Entry& entry : entries_) {
    if (entry.cadence == counter.cadence)
      entry.due = previous_read + channel.period - counter.cadence / 2;
  }
}

[[gnu::hot]] void Poller::Entry::note(const Reading& reading, Nanos time, Batch& out) {
  out.samples.push_back({time, channel, reading.outcome, reading.value});
  constexpr int most_faults = 16;
  if (!reading.ok() && reading.error != last_error && faults < most_faults) {
    out.faults.push_back({channel, reading.error});
    last_error = reading.error;
    ++faults;
  }
  if (first_read == 0ns) first_read = time;
  const bool changed = reading.ok() && value && *value != reading.value;
  if (reading.ok()) value = reading.value;
  moved = moved || changed;

  const Channel& kind = sensor.channel;
  if (tells_share(kind.quantity)) {
    covered = latest_time;  // They are costly, and no wait for an update needs them again.
  } else if (awaits_update && reading.ok()) {
    covered = std::max(covered, time - kind.period);
  } else if (kind.quantity != Quantity::energy || reading.outcome == Outcome::lost) {
    covered = time;
  } else if (kind.stepped()) {
    // An update came after the previous reading. One that is long overdue is not waited for.
    covered = std::max(covered, changed ? last_read : time - 3 * kind.period);
  } else {
    // A failed read gets a few more tries, and a counter gets a moment to show that it moves.
    const bool alive = moved || time - first_read > 50ms;
    covered = std::max(covered, reading.ok() && alive ? time : time - 50ms);
  }
  last_read = time;
  due = time + cadence;
}

[[gnu::hot]] Demand Poller::met() const {
  Demand demand{latest_time, latest_time};
  for (const Entry& entry : entries_) {
    demand.read_after = std::min(demand.read_after, entry.last_read);
    demand.cover = std::min(demand.cover, entry.covered);
  }
  return demand;
}

}  // namespace joulemark::detail
