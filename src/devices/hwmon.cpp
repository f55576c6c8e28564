// The CPU and platform sensors under /sys/class/hwmon: amd_energy, Grace and ACPI's power meter.

#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"

namespace joulemark::detail::inline devices_folder {
namespace {

constexpr const char* ask_for_access =
    "An administrator can give one trusted group read access to that file, with chgrp and mode "
    "0440 at each boot";

/// The folders that hold the files of the monitors with this name.
std::vector<Path> monitors_named(const System& system, std::string_view name) {
  std::vector<Path> folders;
  for (const Path& monitor : list_folder(system.sysfs / "class/hwmon")) {
    if (read_word(monitor / "name") != name && read_word(monitor / "device/name") != name) continue;
    folders.push_back(path_exists(monitor / "device/power1_average") ? monitor / "device"
                                                                     : monitor);
  }
  return folders;
}

Sensor meter_power(const Path& meter) {
  Channel channel{.quantity = Quantity::power, .scale = 1e-6};
  const auto interval = read_integer(meter / "power1_average_interval").value_or(0);
  if (interval > 0 && interval <= 3'600'000)
    channel.averaging = std::chrono::milliseconds(interval);
  // Each read goes to the firmware, and is slow. The period keeps the sampler from overdoing it.
  channel.period = std::min<Nanos>(channel.averaging.value_or(1s), 1s);
  Sensor sensor = file_sensor(meter / "power1_average", channel);
  // Firmware without a meter behind it answers zero.
  sensor.read = [read = std::move(sensor.read)] {
    Reading reading = read();
    return reading.ok() && reading.value == 0 ? Reading::failure("the meter reads 0 W") : reading;
  };
  return sensor;
}

/// The device for a meter with a label such as Grace's "Grace Power Socket 0", or Vera's "Total
/// Power in uW socket 0".
std::optional<Device> grace_device(const std::string& label) {
  const std::string words = lower(label);
  const std::size_t at = words.rfind(" socket ");
  const auto socket =
      at == std::string::npos ? std::nullopt : number_after(words.substr(at), " socket ");
  if (!socket) return std::nullopt;
  const auto is = [&](std::string_view rail) {
    return words.starts_with(text("{} power ", rail)) ||
           words.starts_with(text("{} input power ", rail));
  };
  if (is("grace") || is("total")) {
    Device device = make_device(text("cpu:{}", *socket),
                                text("NVIDIA {} with its memory", is("grace") ? "Grace" : "CPU"));
    device.includes = {text("ram:{}", *socket)};
    return device;
  }
  if (is("cpu") || is("cpu rail")) return make_device(text("cpu:{}/core", *socket), "Cores");
  if (is("sysio") || is("soc rail"))
    return make_device(text("cpu:{}/sysio", *socket), "System I/O");
  if (is("dram")) return make_device(text("cpu:{}/dram", *socket), "Memory");
  if (is("module"))
    return make_device(text("platform/module{}", *socket), "Module: CPU, GPU and memory");
  return std::nullopt;
}

}  // namespace

Finding find_amd_energy(const System& system) {
  std::vector<Device> devices;
  for (const Path& monitor : monitors_named(system, "amd_energy")) {
    for (const Path& label : list_folder(monitor, "energy")) {
      const std::string name = label.filename();
      if (!name.ends_with("_label")) continue;
      // The other counters are single cores, which lie inside the sockets.
      const auto socket = number_after(read_word(label), "Esocket");
      if (!socket) continue;
      devices.emplace_back(make_device(text("cpu:{}", *socket)))
          .probe(file_sensor(monitor / (name.substr(0, name.find('_')) + "_input"),
                             {.quantity = Quantity::energy, .scale = 1e-6, .period = 1ms}));
    }
  }
  if (devices.empty()) return absent("the amd_energy driver is not loaded", "See powercap");
  return found(std::move(devices), ask_for_access);
}

Finding find_grace(const System& system) {
  std::vector<Device> devices;
  for (const Path& meter : monitors_named(system, "power_meter")) {
    if (auto device = grace_device(read_word(meter / "power1_oem_info"))) {
      device->probe(meter_power(meter));
      devices.push_back(std::move(*device));
    }
  }
  if (devices.empty()) {
    return absent("no Grace power meters", "On a Grace machine: sudo modprobe acpi_power_meter");
  }
  const auto is_module = [](const Device& device) { return kind_of(device.info.id) == "platform"; };
  if (std::ranges::count_if(devices, is_module) == 1) {
    std::ranges::find_if(devices, is_module)->info.id = "platform";
  }
  return found(std::move(devices), ask_for_access);
}

Finding find_acpi(const System& system) {
  std::vector<Device> devices;
  for (const Path& meter : monitors_named(system, "power_meter")) {
    // Vera also shows counts of energy and of throttling as meters of a socket.
    if (contains(lower(read_word(meter / "power1_oem_info")), " socket ")) continue;
    const std::string id = devices.empty() ? "platform" : text("platform/acpi{}", devices.size());
    Device& device = devices.emplace_back(make_device(id, "ACPI power meter"));
    // Firmware that cannot cap gives zero or all ones.
    const Watts cap = read_microwatts(meter / "power1_cap_max");
    if (cap >= Watts{100} && cap < machine_ceiling) device.info.limit = cap;
    device.probe(meter_power(meter));
  }
  if (devices.empty()) {
    return absent("no ACPI power meter",
                  "On a server that has one: sudo modprobe acpi_power_meter");
  }
  return found(std::move(devices), "Check that the firmware's power monitoring is turned on");
}

}  // namespace joulemark::detail::inline devices_folder
