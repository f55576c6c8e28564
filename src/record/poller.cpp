#include "record/poller.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline record_folder {

void Demand::raise_to(const Demand& other) {
  for (const auto part :
       {&Demand::read_after, &Demand::cover, &Demand::edge_read, &Demand::edge_cover})
    this->*part = std::max(this->*part, other.*part);
}

Poller::Poller(const Device& device, std::uint32_t first_channel, Nanos interval,
               const Clock& clock)
    : can_wait_(std::ranges::none_of(
          device.sensors,
          [](const Sensor& sensor) { return tells_energy(sensor.channel.quantity); })),
      interval_(interval),
      budget_(device.cpu_budget),
      clock_(&clock),
      suspended_(clock.suspended()) {
  for (const Sensor& sensor : device.sensors)
    entries_.push_back({.sensor = sensor, .channel = first_channel++});
  const Entry* counter = entry_of(Quantity::energy);
  const Entry* power = entry_of(Quantity::power);
  const Entry* backup = entry_of(Quantity::backup_power);
  if (counter != nullptr && counter->sensor.intrusive && power != nullptr &&
      (backup != nullptr || !power->sensor.intrusive)) {
    trial_.emplace(counter->sensor.channel, power->sensor.channel,
                   backup != nullptr ? &backup->sensor.channel : nullptr, device.info.most_watts());
    counter_state_ = CounterState::on_trial;
  }
  Batch nothing;
  adapt(nothing);
}

const Poller::Entry* Poller::entry_of(Quantity quantity) const {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.sensor.channel.quantity == quantity; });
  return found != entries_.end() ? &*found : nullptr;
}

void Poller::follow_trial(const CounterTrial& trial, std::uint32_t counter, Batch& out) {
  using enum CounterTrial::Stage;
  if (trial.active()) {
    counter_state_ = CounterState::on_trial;
  } else if (trial.stage() == spoiled) {
    counter_state_ = CounterState::spoiled;
    out.faults.push_back({counter,
                          text("counted only {:.0f}% of the power while it was being read, as "
                               "happens where each read lowers it",
                               100 * trial.kept()),
                          Fault::Kind::spoiled});
  } else if (counter_state_ == CounterState::on_trial) {
    counter_state_ = CounterState::sound;
  }
  if (trial.stage() > watching) trial_.reset();
}

/// Sets the paces by what is known of the counter, and of the cost of each read.
void Poller::adapt(Batch& out) {
  std::vector<SensorCost> costs;
  for (const Entry& entry : entries_) costs.push_back({&entry.sensor, entry.cost.usual()});
  const Entry* counter = entry_of(Quantity::energy);
  if (trial_) follow_trial(*trial_, counter->channel, out);
  if (counter_state_ == CounterState::sound && should_thin(costs, interval_, budget_)) {
    counter_state_ = CounterState::thinned;
    out.faults.push_back(
        {counter->channel,
         text("takes {} of CPU time to read", duration_text(counter->cost.usual())),
         Fault::Kind::thinned});
    // Then nothing that could harm it is read often.
    if (entry_of(Quantity::backup_power) == nullptr) trial_.reset();
  }
  const std::vector<Pace> paces = plan_paces(costs, interval_, budget_, counter_state_);
  const bool counts = counter != nullptr && counter_state_ != CounterState::thinned &&
                      counter_state_ != CounterState::spoiled;
  cadence_ = latest_time;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (entry.pace.cadence != paces[i].cadence && entry.last_read > 0ns)
      entry.due = entry.last_read + paces[i].cadence;
    entry.pace = paces[i];
    const Channel& channel = entry.sensor.channel;
    entry.awaits_update = !counts && tells_power(channel.quantity) && channel.stepped() &&
                          channel.period <= 200ms && entry.pace.duty >= Pace::Duty::cover;
    cadence_ = std::min(cadence_, entry.pace.cadence);
  }
}

[[gnu::hot]] bool Poller::slept_since_last_poll(Nanos time) {
  constexpr Nanos shortest_sleep = 100ms;
  if (time - std::exchange(polled_, time) <= shortest_sleep) return false;
  const Nanos suspended = clock_->suspended();
  return suspended - std::exchange(suspended_, suspended) > shortest_sleep;
}

[[gnu::hot]] bool Poller::wanted(const Entry& entry, const Demand& demand, Nanos time,
                                 Nanos slack) const {
  Nanos hurried = entry.pace.hurried;
  if (trial_ && trial_->awaits_power() && entry.sensor.channel.quantity == Quantity::power)
    return true;
  if (trial_ && trial_->active() && entry.sensor.intrusive) {
    if (trial_->stage() == CounterTrial::Stage::pausing) return time >= trial_->pause_end();
    // Until reads are known to be harmless, only the counter's first update is worth many of them.
    const Channel& channel = entry.sensor.channel;
    const bool first = channel.quantity == Quantity::energy && !entry.moved &&
                       time - entry.first_read < channel.period;
    hurried = std::max<Nanos>(hurried, first ? 3ms : entry.pace.cadence);
  }
  if (entry.due <= time + slack) return true;
  const Demand met = entry.met();
  const bool owed = met.edge_read < demand.edge_read || (met.read_after < demand.read_after &&
                                                         counter_state_ != CounterState::on_trial);
  return owed || (!met.includes(demand) && time - entry.last_read >= hurried);
}

/// Moves `time` on if the read took long. Readings taken together share one, which keeps the log
/// small.
[[gnu::hot]] Reading Poller::read(Entry& entry, Nanos& time) {
  const Nanos worked = entry.cost.watched() ? clock_->worked() : 0ns;
  Reading reading = entry.sensor.read();
  if (entry.cost.watched()) news_ |= entry.cost.add(clock_->worked() - worked);
  if (const Nanos after = clock_->time(); after - time > 200us) {
    if (budget_ < 1) entry.cost.watch();
    time = after;
  }
  if (trial_ && tells_energy(entry.sensor.channel.quantity)) {
    const CounterTrial::Stage stage = trial_->stage();
    trial_->add(entry.sensor.channel, reading, time);
    news_ |= trial_->stage() != stage;
  }
  return reading;
}

[[gnu::hot]] Nanos Poller::poll(const Demand& demand, Nanos slack, Batch& out) {
  Nanos time = clock_->time();
  const bool slept = slept_since_last_poll(time);
  const Entry* updated = nullptr;
  Nanos previous_read{};
  for (Entry& entry : entries_) {
    if (slept) entry.note({Outcome::lost, 0, "the machine was suspended"}, time, out);
    if (entry.pace.duty == Pace::Duty::none || (!slept && !wanted(entry, demand, time, slack)))
      continue;
    const Reading reading = read(entry, time);
    if (entry.sensor.channel.quantity == Quantity::energy && reading.ok() &&
        entry.value != reading.value) {
      updated = &entry;
      previous_read = entry.last_read;
    }
    entry.note(reading, time, out);
  }
  if (std::exchange(news_, false)) adapt(out);
  if (updated != nullptr && counter_state_ == CounterState::sound)
    rest_after_update(*updated, previous_read);
  next_due_ = latest_time;
  for (const Entry& entry : entries_) {
    // The rarer readings do not wake anybody: they go along with the next frequent one.
    if (entry.pace.cadence == cadence_) next_due_ = std::min(next_due_, entry.due);
  }
  return time - polled_;
}

/// A slow counter that has just been updated has nothing new until its next update. Once it has
/// proved punctual, the readings in between are skipped, except the last, which shows when that
/// was.
[[gnu::hot]] void Poller::rest_after_update(const Entry& counter, Nanos previous_read) {
  const Channel& channel = counter.sensor.channel;
  if (channel.suspect || channel.period < 3 * counter.pace.cadence) return;
  const Nanos since = counter.last_read - std::exchange(last_update_, counter.last_read);
  const Nanos leeway = counter.pace.cadence * 3 / 2;
  const bool punctual =
      abs(since - channel.period) < leeway && counter.last_read - previous_read < leeway;
  punctual_updates_ = punctual ? std::min(punctual_updates_ + 1, 5) : 0;
  if (punctual_updates_ < 5) return;
  for (Entry& entry : entries_) {
    if (entry.pace.cadence == counter.pace.cadence)
      entry.due = previous_read + channel.period - counter.pace.cadence / 2;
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
  due = time + pace.cadence;
}

[[gnu::hot]] Demand Poller::Entry::met() const {
  const auto from = [&](Pace::Duty duty, Nanos time) {
    return pace.duty >= duty ? time : latest_time;
  };
  using enum Pace::Duty;
  // For one that is costly, a reading of the last second is fresh enough.
  return {from(cover, pace.duty == all ? last_read : last_read + 900ms), from(cover, covered),
          from(edges, last_read), from(edges, covered)};
}

[[gnu::hot]] Demand Poller::met() const {
  Demand all = Demand::edge(latest_time, latest_time);
  for (const Entry& entry : entries_) {
    const Demand met = entry.met();
    all = {std::min(all.read_after, met.read_after), std::min(all.cover, met.cover),
           std::min(all.edge_read, met.edge_read), std::min(all.edge_cover, met.edge_cover)};
  }
  if (trial_ && trial_->in_doubt()) all.cover = all.edge_cover = 0ns;
  return all;
}

}  // namespace joulemark::detail::inline record_folder
