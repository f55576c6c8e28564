#include "devices/sensor.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline devices_folder {
namespace {

bool gives_energy(const Sensor& sensor) { return tells_energy(sensor.channel.quantity); }

}  // namespace

bool Device::probe(Sensor sensor) {
  const Reading first = sensor.read();
  if (!first.ok() && (first.outcome != Outcome::lost || !gives_energy(sensor))) {
    if (gives_energy(sensor) && !measured()) info.error = first.error;
    return false;
  }
  if (gives_energy(sensor)) info.error.clear();
  sensors.push_back(std::move(sensor));
  return true;
}

bool Device::measured() const { return std::ranges::any_of(sensors, gives_energy); }

std::string_view name_of(Availability state) {
  constexpr std::array<std::string_view, 5> names{"ok", "absent", "denied", "masked", "failed"};
  return names.at(static_cast<std::size_t>(state));
}

System System::current() {
  const std::string root = environment("JOULEMARK_SYSFS_ROOT").value_or("");
  if (root.empty()) return {};
  if (!is_folder(root)) {
    throw Error(text("JOULEMARK_SYSFS_ROOT is {}, which is not a folder", in_quotes(root)),
                "Set it to where /sys is mounted, or unset it");
  }
  return {.sysfs = std::filesystem::absolute(root)};
}

}  // namespace joulemark::detail::inline devices_folder
