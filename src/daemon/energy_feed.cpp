#include "daemon/energy_feed.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"

namespace joulemark::detail::inline daemon_folder {

EnergyFeed::EnergyFeed(const std::vector<Device>& devices) {
  for (const Device& device : devices) {
    const std::string_view kind = kind_of(device.info.id);
    if ((kind != "cpu" && kind != "ram") || is_part(device.info.id)) continue;
    for (const Sensor& sensor : device.sensors) {
      if (sensor.channel.quantity == Quantity::energy) devices_.push_back({device.info, {sensor}});
    }
  }
}

Nanos EnergyFeed::tick() {
  constexpr Joules grain{0.01};
  if (now() < next_) return next_;
  std::map<std::string, std::int64_t> counts;
  for (const Device& device : devices_) {
    const Sensor& sensor = device.sensors.front();
    const auto step = std::max<std::int64_t>(std::llround(grain.value / sensor.channel.scale), 1);
    if (const Reading reading = sensor.read(); reading.ok())
      counts[device.info.id] = reading.value / step * step;
  }
  const std::lock_guard lock(mutex_);
  counts_ = std::move(counts);
  // After a late reading, the next must not follow closely.
  return next_ = ((now() + period / 2) / period + 1) * period;
}

Json EnergyFeed::devices() const {
  Json listed = Json::array();
  for (const Device& device : devices_) {
    const Channel& channel = device.sensors.front().channel;
    listed.push_back({{"id", device.info.id},
                      {"name", device.info.name},
                      {"scale", channel.scale},
                      {"range", channel.range}});
  }
  return {{"period_ns", period.count()}, {"devices", listed}};
}

Json EnergyFeed::counts() const {
  const std::lock_guard lock(mutex_);
  return {{"instance", instance_},
          {"counts", counts_},
          {"next_ns", std::max(next_ - now(), 0ns).count()}};
}

}  // namespace joulemark::detail::inline daemon_folder
