#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"

namespace joulemark::detail::inline devices_folder {

// Each figure comes from a single file, so the `freshness` check for groups of reads is not needed.
Finding find_cray(const System& system) {
  const Path root = system.sysfs / "cray/pm_counters";
  const auto rate =
      std::clamp<std::int64_t>(read_integer(root / "raw_scan_hz").value_or(10), 1, 1000);
  const Nanos period = Nanos(1s) / rate;
  std::vector<Device> devices;
  const auto add = [&](const std::string& prefix, Device device) {
    if (!path_exists(root / (prefix + "energy"))) return false;
    device.probe(
        file_sensor(root / (prefix + "power"), {.quantity = Quantity::power, .period = period}));
    device.probe(
        file_sensor(root / (prefix + "energy"), {.quantity = Quantity::energy, .period = period}));
    devices.push_back(std::move(device));
    return true;
  };
  add("cpu_", make_device("cpu:0", "All CPU sockets"));
  add("memory_", make_device("ram:0", "All memory"));
  for (int number = 0;; ++number) {
    Device accelerator = make_device(text("gpu:{}", number), text("Accelerator {}", number));
    accelerator.info.shared = true;  // Nothing says which of them the job owns.
    if (!add(text("accel{}_", number), std::move(accelerator))) break;
  }
  add("", make_device("platform", "Cray node"));
  if (devices.empty()) return absent("no Cray power counters");
  return found(std::move(devices), "Ask an administrator for read access to that folder");
}

}  // namespace joulemark::detail::inline devices_folder
