#include <algorithm>
#include <map>
#include <thread>

#include "base/errors.h"
#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"
#include "devices/counter_sum.h"
#include "devices/cpu_info.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct Domain {
  int socket = 0;
  std::string name;

  auto operator<=>(const Domain&) const = default;
};
/// A domain has one zone for each die.
using Zones = std::map<Domain, std::vector<Path>>;

/// The numbers in zones' paths are not socket numbers, so only names are trusted.
std::optional<int> socket_in_name(const std::string& name) {
  return number_after(name.substr(0, name.find("-die-")), "package-");
}

Zones list_zones(const Path& root, const std::string& prefix) {
  // Zones are listed flat and inside their parents too. A partial mount may have only the latter.
  std::map<std::string, Path> paths;
  for (const Path& path : list_folder(root, prefix)) {
    paths.emplace(path.filename(), path);
    for (const Path& child : list_folder(path, prefix)) paths.emplace(child.filename(), child);
  }
  Zones zones;
  int loose_drams = 0;
  for (const auto& [key, path] : paths) {
    const std::string name = read_word(path / "name");
    const auto parent = socket_in_name(read_word(root / key.substr(0, key.rfind(':')) / "name"));
    if (const auto socket = socket_in_name(name)) {
      zones[{*socket, "package"}].push_back(path);
    } else if (name.starts_with("psys")) {
      zones[{number_after(name, "psys-").value_or(0), "psys"}].push_back(path);
    } else if (name == "dram") {
      zones[{parent ? *parent : loose_drams++, name}].push_back(path);
    } else if (parent && (name == "core" || name == "uncore")) {
      zones[{*parent, name}].push_back(path);
    }
  }
  return zones;
}

Sensor zone_counter(const Path& zone) {
  // The published maximum is the last value before the wrap, which is one unit later.
  const auto maximum = static_cast<double>(read_integer(zone / "max_energy_range_uj").value_or(0));
  return file_sensor(zone / "energy_uj", {.quantity = Quantity::energy,
                                          .scale = 1e-6,
                                          .range = std::max(0.0, maximum + maximum / 0xFFFFFFFF),
                                          .period = 1ms});
}

/// These files stay readable where the counter is not.
std::optional<Watts> rated_power(const Path& zone) {
  for (const char* file : {"constraint_0_max_power_uw", "constraint_0_power_limit_uw"}) {
    const Watts power = read_microwatts(zone / file);
    // Firmware writes 4,095 W for "no limit".
    if (power >= Watts{1} && power <= Watts{1000}) return power;
  }
  return std::nullopt;
}

/// On AMD, the "core" zone is the register of one single core.
bool is_single_core(const System& system, const Domain& domain, const Path& zone) {
  constexpr std::int64_t amd_range = 65'532'610'987;
  return domain.name == "core" && read_integer(zone / "max_energy_range_uj") == amd_range &&
         cpu_info(system).amd;
}

Finding no_zones(const Path& root) {
  const auto links = list_folder(root, "intel-rapl:");
  if (!links.empty() && !path_exists(links.front() / "name")) {
    return {.state = Availability::masked,
            .reason = text("the links in {} are broken, as they are in a container", root.native()),
            .remedy =
                "Mount the host's sysfs and name it: docker run -v /sys:/host/sys:ro "
                "-e JOULEMARK_SYSFS_ROOT=/host/sys"};
  }
  return absent(text("no RAPL counters in {}", root.native()),
                "Virtual machines and WSL have none; on bare metal with an Intel or AMD CPU, run "
                "sudo modprobe intel_rapl_msr");
}

}  // namespace

Finding find_powercap(const System& system) {
  const Path root = system.sysfs / "class/powercap";
  Zones zones = list_zones(root, "intel-rapl:");
  // MMIO is a second route to the same domains; merging keeps it only where the first is missing.
  zones.merge(list_zones(root, "intel-rapl-mmio:"));
  if (zones.empty()) return no_zones(root);

  std::vector<Device> devices;
  for (const auto& [domain, paths] : zones) {
    if (is_single_core(system, domain, paths.front())) continue;
    Device& device = devices.emplace_back(rapl_device(domain.name, domain.socket));
    std::vector<Sensor> dies;
    for (const Path& path : paths) dies.push_back(zone_counter(path));
    const Sensor counter = sum_of_dies(std::move(dies), true);
    // One bad read must not turn a whole run into an estimate. A denial, though, is final.
    for (int retry = 0;
         !device.probe(counter) && retry < 5 && !contains(device.info.error, errno_text(EACCES));
         ++retry) {
      std::this_thread::sleep_for(5ms);
    }
    if (domain.name == "package") device.tdp = rated_power(paths.front());
  }
  return found(std::move(devices),
               "An administrator can install joulemarkd, which serves them to one group, too "
               "coarsely for the power side channel CVE-2020-8694: see docs/daemon.md");
}

}  // namespace joulemark::detail::inline devices_folder
