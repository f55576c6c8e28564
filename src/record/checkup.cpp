#include "record/checkup.h"

#include <algorithm>
#include <future>

namespace joulemark::detail {
namespace {

Nanos quantile(std::vector<Nanos>& values, double part) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(part * static_cast<double>(values.size() - 1))];
}

struct Watched {
  Checkup checkup;
  const Sensor* sensor;
  std::optional<std::int64_t> value;
  std::optional<Nanos> changed_at;
  std::vector<Nanos> latencies;
  std::vector<Nanos> steps;

  void read() {
    const Nanos before = now();
    const Reading reading = sensor->read();
    const Nanos after = now();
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

std::vector<Checkup> watch_device(const Device& device) {
  std::vector<Watched> watched;
  Nanos duration = 1s;
  for (const Sensor& sensor : device.sensors) {
    const Channel& channel = sensor.channel;
    if (channel.quantity != Quantity::energy && channel.quantity != Quantity::power) continue;
    watched.push_back({{device.info.sensor, device.info.id, channel}, &sensor});
    duration = std::max(duration, 3 * channel.period);
  }
  for (const Nanos end = now() + duration; now() < end; std::this_thread::sleep_for(200us)) {
    for (Watched& one : watched) one.read();
  }
  std::vector<Checkup> checkups;
  for (Watched& one : watched) {
    one.checkup.latency = quantile(one.latencies, 0.5);
    // An update that repeats the value looks like a double step, so the longer ones mislead.
    if (!one.steps.empty()) one.checkup.period = quantile(one.steps, 0.4);
    one.checkup.at_limit = one.steps.size() * 10 > one.latencies.size() * 9;
    checkups.push_back(std::move(one.checkup));
  }
  return checkups;
}

}  // namespace

std::vector<Checkup> check_up(const std::vector<Finding>& findings) {
  std::vector<std::future<std::vector<Checkup>>> watches;
  for (const Finding& finding : findings) {
    for (const Device& device : finding.devices) {
      if (!device.measured()) continue;
      watches.push_back(std::async(std::launch::async, [&device] { return watch_device(device); }));
    }
  }
  std::vector<Checkup> checkups;
  for (auto& watch : watches) std::ranges::move(watch.get(), std::back_inserter(checkups));
  return checkups;
}

}  // namespace joulemark::detail
