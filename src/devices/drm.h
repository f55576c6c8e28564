#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// A graphics card that has a hardware monitor.
struct DrmCard {
  Path device;  ///< The PCI device's folder, with links resolved.
  Path hwmon;
  std::string driver;  ///< The monitor's name.
  Path sysfs;

  /// The PCI address, such as "0000:c1:00.0".
  [[nodiscard]] std::string address() const { return device.filename(); }
  /// Like `file_sensor`'s, but it does not wake a sleeping card, which would spend energy.
  [[nodiscard]] Sensor unless_asleep(Sensor sensor) const;
  [[nodiscard]] bool asleep() const;
};

/// The cards whose monitor has one of these names, in PCI order.
std::vector<DrmCard> drm_cards(const System& system, const std::vector<std::string>& drivers);

}  // namespace joulemark::detail::inline devices_folder
