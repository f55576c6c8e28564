#include <cmath>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// Microwatts drawn from one battery. Drivers disagree about the sign.
Read drain_reader(const Path& battery) {
  const bool direct = path_exists(battery / "power_now");
  return [direct, flow = integer_reader(battery / (direct ? "power_now" : "current_now")),
          voltage = integer_reader(battery / "voltage_now")] {
    Reading factor = direct ? Reading::of(1'000'000) : voltage();
    if (!factor.ok()) return factor;
    Reading drain = flow();
    const double product = static_cast<double>(drain.value) * static_cast<double>(factor.value);
    drain.value = std::llround(std::abs(product) * 1e-6);
    return drain;
  };
}

struct Battery {
  Path status;
  Read drain;
};

/// The drain is the machine's consumption only while nothing else feeds the machine.
Reading total_drain(const std::vector<Battery>& batteries, const std::vector<Path>& mains) {
  Reading total = Reading::of(0);
  for (const Battery& battery : batteries) {
    if (read_word(battery.status) != "Discharging") continue;
    Reading drain = battery.drain();
    if (!drain.ok()) return drain;
    total.value += drain.value;
  }
  for (const Path& online : mains) {
    if (read_integer(online) == 1) total.value = 0;
  }
  return total.value > 0 ? total : Reading::failure("the machine is not running on its battery");
}

}  // namespace

Finding find_battery(const System& system) {
  std::vector<Battery> batteries;
  std::vector<Path> mains;
  const Path root = system.sysfs / "class/power_supply";
  for (const Path& supply : list_folder(root)) {
    const std::string type = read_word(supply / "type");
    if (type == "Mains") mains.push_back(supply / "online");
    // The scope "Device" is the battery of a mouse or a headset.
    if (type == "Battery" && read_word(supply / "scope") != "Device") {
      batteries.push_back({supply / "status", drain_reader(supply)});
    }
  }
  if (batteries.empty()) return absent("no battery");
  std::vector<Device> devices{make_device("platform", "Battery")};
  devices.front().info.ceiling = {1000};  // No laptop draws half of that.
  devices.front().probe({{.quantity = Quantity::power, .scale = 1e-6, .period = 1s, .source = root},
                         [batteries, mains] { return total_drain(batteries, mains); }});
  return found(std::move(devices), "Unplug the machine to measure all of it through its battery");
}

}  // namespace joulemark::detail::inline devices_folder
