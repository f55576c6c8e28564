#include <thread>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"
#include "devices/drm.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// Under xe, the first counter is the card and the second is the package on it. The first may be
/// missing, or may never move.
bool only_package_counts(const Path& hwmon) {
  const auto card = read_integer(hwmon / "energy1_input");
  const auto package = read_integer(hwmon / "energy2_input");
  if (!package) return false;
  if (card.value_or(0) == 0 && package != card) return true;
  for (const Nanos deadline = now() + 200ms; now() < deadline; std::this_thread::sleep_for(1ms)) {
    if (read_integer(hwmon / "energy1_input") != card) return false;
  }
  return read_integer(hwmon / "energy2_input") != package;
}

/// The sustained limit can be raised, and may be off. The critical one is twice its default.
std::optional<Watts> highest_limit_in(const Path& hwmon) {
  Watts most;
  for (const char* file :
       {"power1_crit", "power1_rated_max", "power1_max", "power1_cap", "power2_max"})
    most = std::max(most, read_microwatts(hwmon / file));
  return most > Watts{} ? std::optional(most) : std::nullopt;
}

}  // namespace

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
    const bool package = only_package_counts(card.hwmon);
    probe(card.hwmon / (package ? "energy2_input" : "energy1_input"), energy);
    if (package) device.info.name += " (package only)";
    device.info.limit = highest_limit_in(card.hwmon);
    device.info.ceiling = {1000};  // The largest of these cards is rated at 600 W.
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

}  // namespace joulemark::detail::inline devices_folder
