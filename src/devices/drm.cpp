#include "devices/drm.h"

#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"

namespace joulemark::detail::inline devices_folder {

bool DrmCard::asleep() const { return read_word(device / "power/runtime_status") == "suspended"; }

Sensor DrmCard::unless_asleep(Sensor sensor) const {
  if (read_word(device / "power/control") == "on") return sensor;  // It never sleeps.
  sensor.read = [status = std::make_shared<Attribute>(device / "power/runtime_status"),
                 read = std::move(sensor.read)] {
    if (!status->read().value_or("").starts_with("suspended")) return read();
    return Reading::failure("the GPU is asleep, and reading it would wake it");
  };
  return sensor;
}

std::vector<DrmCard> drm_cards(const System& system, const std::vector<std::string>& drivers) {
  std::vector<DrmCard> cards;
  for (const Path& card : list_folder(system.sysfs / "class/drm", "card")) {
    if (!number_after(card.filename().native(), "card")) continue;  // A connector.
    std::error_code error;
    const Path device = std::filesystem::canonical(card / "device", error);
    if (error) continue;
    for (const Path& hwmon : list_folder(device / "hwmon")) {
      std::string driver = read_word(hwmon / "name");
      if (std::ranges::count(drivers, driver) > 0)
        cards.push_back({device, hwmon, driver, system.sysfs});
    }
  }
  std::ranges::stable_sort(cards, {}, &DrmCard::address);
  return cards;
}

}  // namespace joulemark::detail::inline devices_folder
