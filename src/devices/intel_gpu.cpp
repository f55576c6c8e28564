#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"
#include "devices/drm.h"

namespace joulemark::detail {

Finding find_intel_gpu(const System& system) {
  std::vector<Device> devices;
  // Monitors named i915_gtN cover parts of a card, and are left out.
  for (const DrmCard& card : drm_cards(system, {"i915", "xe"})) {
    Device device =
        make_device(text("gpu:{}", system.gpu_numbers_taken + std::ssize(devices)), "Intel GPU");
    const auto probe = [&](const Path& path, const Channel& channel) {
      return device.probe(file_sensor(path, channel));
    };
    const Channel energy{.quantity = Quantity::energy, .scale = 1e-6, .period = 1ms};
    // Under xe, the first counter is the card and the second is the package on it.
    if (!probe(card.hwmon / "energy1_input", energy) && path_exists(card.hwmon / "energy2_input")) {
      probe(card.hwmon / "energy2_input", energy);
      device.info.name += " (package only)";
    }
    const Channel temperature{.quantity = Quantity::temperature, .scale = 1e-3};
    if (!probe(card.hwmon / "temp1_input", temperature)) {
      probe(card.hwmon / "temp2_input", temperature);
    }
    const Channel clock{.quantity = Quantity::clock};
    probe(card.device / "tile0/gt0/freq0/act_freq", clock);
    for (const Path& node : list_folder(card.device / "drm", "card")) {
      if (card.driver == "i915" && probe(node / "gt_act_freq_mhz", clock)) break;
    }
    devices.push_back(std::move(device));
  }
  if (devices.empty()) {
    return absent("no discrete Intel GPU with a hardware monitor",
                  "Discrete cards need Linux 6.2 or later; integrated ones show as cpu:N/uncore");
  }
  return found(std::move(devices), "Ask an administrator for read access to that file");
}

}  // namespace joulemark::detail
