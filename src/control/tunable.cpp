#include "control/tunable.h"

#include "base/file.h"
#include "base/text.h"

namespace joulemark::detail::inline control_folder {

std::vector<Device> tunable(std::vector<Device> devices) {
  std::erase_if(devices, [](const Device& device) {
    return kind_of(device.info.id) != "gpu" || is_part(device.info.id);
  });
  // Beside a card, the GPU in the CPU is there for the display.
  if (!std::ranges::all_of(devices, &Device::integrated))
    std::erase_if(devices, [](const Device& device) { return device.integrated; });
  if (devices.empty()) throw Error("there is no GPU to tune", "See `joulemark doctor`");
  for (const Device& gpu : devices) {
    if (!gpu.control || !gpu.measured())
      throw Error(text("{} has no settings, or no sensor", gpu.info.id),
                  "Choose the devices without it");
    if (gpu.info.shared)
      throw Error(
          text("{} is a part of a card, whose settings would slow its other users", gpu.info.id),
          "Use a whole GPU");
  }
  return devices;
}

// A counter is good after ten updates. Power readings may each average a whole second.
Seconds probe_length_for(const Device& gpu) {
  const bool counts = std::ranges::any_of(gpu.sensors, [](const Sensor& sensor) {
    return sensor.channel.quantity == Quantity::energy && !sensor.channel.suspect;
  });
  return counts ? 1s : 5s;
}

// A PCI address is only unique within a host.
std::string job_wide_key(const Device& gpu) {
  const std::string key = gpu.control->key();
  return key.starts_with("GPU-") ? key : text("{}/{}", host_name(), key);
}

}  // namespace joulemark::detail::inline control_folder
