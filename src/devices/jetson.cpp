#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct Rail {
  std::string name;
  Sensor power;
};

void add_hwmon_rails(const Path& monitor, std::vector<Rail>& rails) {
  for (int number = 1; number <= 3; ++number) {
    const std::string name = read_word(monitor / text("in{}_label", number));
    if (name.empty() || name == "NC") continue;
    const Path current = monitor / text("curr{}_input", number);
    const auto read = [millivolts = integer_reader(monitor / text("in{}_input", number)),
                       milliamps = integer_reader(current)] {
      Reading volts = millivolts();
      if (!volts.ok()) return volts;
      Reading microwatts = milliamps();
      microwatts.value *= volts.value;
      return microwatts;
    };
    const Channel channel{.quantity = Quantity::power, .scale = 1e-6, .source = current};
    rails.push_back({name, {channel, read}});
  }
}

void add_iio_rails(const Path& monitor, std::vector<Rail>& rails) {
  for (int number = 0; number < 3; ++number) {
    const std::string name = read_word(monitor / text("rail_name_{}", number));
    if (name.empty()) continue;
    rails.push_back({name, file_sensor(monitor / text("in_power{}_input", number),
                                       {.quantity = Quantity::power, .scale = 1e-3})});
  }
}

/// Rails differ by board, and their names are all that says what they feed.
Device rail_device(const std::string& name) {
  if (name.ends_with("_IN") || name == "VIN") {
    Device device = make_device("platform", name);
    device.feeds_board = true;
    return device;
  }
  if (contains(name, "GPU")) {
    Device device = make_device("gpu:0", name);
    device.ordinals = {0};
    if (contains(name, "CPU")) device.includes = {"cpu:0"};
    return device;
  }
  if (contains(name, "CPU")) return make_device("cpu:0", name);
  if (contains(name, "DDR") || contains(name, "VDDQ")) return make_device("ram:0", name);
  return make_device("platform/" + lower(name), name);
}

}  // namespace

Finding find_jetson(const System& system) {
  std::vector<Rail> rails;
  const Path drivers = system.sysfs / "bus/i2c/drivers";
  for (const Path& chip : list_folder(drivers / "ina3221")) {
    for (const Path& monitor : list_folder(chip / "hwmon")) add_hwmon_rails(monitor, rails);
  }
  for (const Path& chip : list_folder(drivers / "ina3221x")) {
    for (const Path& monitor : list_folder(chip, "iio:device")) add_iio_rails(monitor, rails);
  }
  // Thor measures its input with another chip, which other kinds of machine use for other things.
  for (const Path& chip : rails.empty() ? std::vector<Path>{} : list_folder(drivers / "ina238")) {
    for (const Path& monitor : list_folder(chip / "hwmon"))
      rails.push_back({"VIN", file_sensor(monitor / "power1_input",
                                          {.quantity = Quantity::power, .scale = 1e-6})});
  }
  std::vector<Device> devices;
  for (Rail& rail : rails) {
    Device device = rail_device(rail.name);
    const auto same_id = [&](const Device& other) { return other.info.id == device.info.id; };
    if (std::ranges::any_of(devices, same_id)) {
      device = make_device(text("platform/rail{}", devices.size()), rail.name);
    }
    device.info.ceiling = {500};  // The largest board takes 130 W.
    device.probe(std::move(rail.power));
    devices.push_back(std::move(device));
  }
  if (devices.empty()) return absent("no INA3221 power rails");
  return found(std::move(devices), "Ask an administrator for read access to the rails' files");
}

}  // namespace joulemark::detail::inline devices_folder
