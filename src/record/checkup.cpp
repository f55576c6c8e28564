#include "record/checkup.h"

#include <algorithm>
#include <future>

#include "base/quantile.h"
#include "record/poller.h"

namespace joulemark::detail::inline record_folder {
namespace {

struct Watched {
  Checkup checkup;
  const Sensor* sensor;
  std::optional<std::int64_t> value;
  std::optional<Nanos> changed_at;
  std::vector<Nanos> latencies;
  std::vector<Nanos> steps;

  void read() {
    const Nanos worked = system_clock().worked();
    const Nanos before = now();
    const Reading reading = sensor->read();
    const Nanos after = now();
    checkup.cpu_time += system_clock().worked() - worked;
    latencies.push_back(after - before);
    if (!reading.ok()) {
      ++checkup.failures;
      return;
    }
    if (value && *value != reading.value) {
      ++checkup.changes;
      if (changed_at) steps.push_back(after - *changed_at);
      changed_at = after;
    }
    value = reading.value;
  }
};

/// Polls as a run does, until that has found out what it would.
Poller rehearse(const Device& device, Nanos interval, Batch& batch) {
  Poller poller(device, 0, interval, system_clock());
  const Nanos start = now();
  const auto learning = [&] {
    return poller.counter_state() == CounterState::on_trial
               ? now() < start + 4s
               : device.cpu_budget < 1 && now() < start + 300ms;
  };
  for (; learning(); std::this_thread::sleep_for(CounterTrial::pace))
    poller.poll({}, CounterTrial::pace / 2, batch);
  return poller;
}

std::vector<Checkup> watch_device(const Device& device, Nanos interval) {
  Batch batch;
  const Poller poller = rehearse(device, interval, batch);
  std::vector<Watched> watched;
  Nanos duration = 1s;
  for (std::uint32_t index = 0; index < device.sensors.size(); ++index) {
    const Sensor& sensor = device.sensors[index];
    if (!tells_energy(sensor.channel.quantity)) continue;
    Checkup& checkup =
        watched.emplace_back(Checkup{device.info.backend, device.info.id, sensor.channel}, &sensor)
            .checkup;
    if (poller.cadence_of(index) < latest_time) checkup.cadence = poller.cadence_of(index);
    for (const Fault& fault : batch.faults) {
      if (fault.channel == index && fault.kind != Fault::Kind::failure) checkup.finding = fault;
    }
    duration = std::max(duration, 3 * sensor.channel.period);
  }
  const bool spoiled = poller.counter_state() == CounterState::spoiled;
  for (const Nanos end = now() + duration; now() < end; std::this_thread::sleep_for(200us)) {
    for (Watched& one : watched) {
      if (!spoiled || !one.sensor->intrusive || one.latencies.empty()) one.read();
    }
  }
  std::vector<Checkup> checkups;
  for (Watched& one : watched) {
    one.checkup.latency = median(one.latencies);
    one.checkup.cpu_time /= std::ssize(one.latencies);
    // An update that repeats the value looks like a double step, so the longer ones mislead.
    if (!one.steps.empty()) one.checkup.period = quantile(one.steps, 0.4);
    one.checkup.at_limit = one.steps.size() * 10 > one.latencies.size() * 9;
    checkups.push_back(std::move(one.checkup));
  }
  return checkups;
}

}  // namespace

std::vector<Checkup> check_up(const Inventory& inventory, Nanos interval) {
  std::vector<std::future<std::vector<Checkup>>> watches;
  for (const Finding& finding : inventory.findings) {
    for (const Device& device : finding.devices) {
      if (!device.measured()) continue;
      watches.push_back(std::async(std::launch::async,
                                   [device, interval] { return watch_device(device, interval); }));
    }
  }
  std::vector<Checkup> checkups;
  for (auto& watch : watches) std::ranges::move(watch.get(), std::back_inserter(checkups));
  return checkups;
}

}  // namespace joulemark::detail::inline record_folder
