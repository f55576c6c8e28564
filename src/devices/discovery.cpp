#include "devices/discovery.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.h"
#include "devices/backends.h"
#include "devices/estimate.h"
#include "devices/usage.h"

namespace joulemark::detail::inline devices_folder {
namespace {

struct Backend {
  std::string_view name;
  Finding (*find)(const System&);
  /// A GPU vendor's driver. The others see the same hardware by several routes.
  bool gpu_driver = false;
};

// Grace is first because NVML needs its number of sockets.
constexpr std::array<Backend, 12> all_backends{{{"grace", find_grace},
                                                {"nvml", find_nvml, true},
                                                {"amdgpu", find_amdgpu, true},
                                                {"intel_gpu", find_intel_gpu, true},
                                                {"powercap", find_powercap},
                                                {"perf", find_perf},
                                                {"amd_energy", find_amd_energy},
                                                {"daemon", find_daemon},
                                                {"jetson", find_jetson},
                                                {"cray", find_cray},
                                                {"acpi", find_acpi},
                                                {"battery", find_battery}}};

auto of_kind(std::string_view kind) {
  return [kind](const Device& device) { return kind_of(device.info.id) == kind; };
}

bool measures(const std::vector<Device>& devices, std::string_view kind) {
  return std::ranges::any_of(devices, [&](const Device& device) {
    return whole_of_kind(kind)(device) && device.measured();
  });
}

/// One back end supplies all devices of a kind: the first that measures one, or failing that, the
/// first that knows of one. Mixing routes could count a socket twice.
void merge_kind(std::vector<Device>& devices, const Finding& finding, std::string_view kind) {
  if (measures(devices, kind)) return;
  if (measures(finding.devices, kind)) std::erase_if(devices, of_kind(kind));
  if (std::ranges::any_of(devices, of_kind(kind))) return;
  for (const Device& device : finding.devices) {
    if (!of_kind(kind)(device) || (is_part(device.info.id) && !device.measured())) continue;
    devices.push_back(device);
    // Unmeasured memory is estimated as a whole.
    if (kind == "ram" && !measures(finding.devices, kind)) return;
  }
}

void merge_platforms(std::vector<Device>& devices, const Finding& finding) {
  for (const Device& device : finding.devices) {
    if (!of_kind("platform")(device) || !device.measured()) continue;
    const bool taken = std::ranges::any_of(
        devices, [&](const Device& other) { return other.info.id == device.info.id; });
    // perf's psys is the same counter as powercap's.
    if (taken && finding.backend == "perf") continue;
    devices.push_back(device);
    if (taken) devices.back().info.id = "platform/" + finding.backend;
  }
}

void note_for_later_backends(const Finding& finding, bool gpu_driver, System& system) {
  for (const Device& device : finding.devices) {
    if (finding.backend == "grace" && device.measured() && number_after(device.info.id, "cpu:"))
      ++system.grace_sockets;
    if (!gpu_driver) continue;
    const std::string& last =
        device.info.aliases.empty() ? device.info.id : device.info.aliases.back();
    system.gpu_numbers_taken = number_after(last, "gpu:").value_or(0) + 1;
  }
}

void add_placeholders(Inventory& inventory) {
  const auto powercap = std::ranges::find(inventory.findings, "powercap", &Finding::backend);
  std::string reason = "the back ends chosen with --sensors do not measure it";
  if (powercap != inventory.findings.end()) reason = powercap->reason;
  for (const std::string kind : {"cpu", "ram"}) {
    if (std::ranges::any_of(inventory.devices, whole_of_kind(kind))) continue;
    inventory.devices.push_back(make_device(kind + ":0", kind == "ram" ? "Memory" : ""));
    inventory.devices.back().info.error =
        reason.empty() ? "this machine's RAPL has no counter for it" : reason;
  }
}

bool listed_before(const Device& a, const Device& b) {
  constexpr std::array<std::string_view, 4> kinds{"gpu", "cpu", "ram", "platform"};
  const auto* first = std::ranges::find(kinds, kind_of(a.info.id));
  const auto* second = std::ranges::find(kinds, kind_of(b.info.id));
  return first != second ? first < second : strverscmp(a.info.id.c_str(), b.info.id.c_str()) < 0;
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  names.reserve(all_backends.size());
  for (const Backend& backend : all_backends) names.emplace_back(backend.name);
  return names;
}

bool is_gpu_driver(std::string_view backend) {
  return std::ranges::find(all_backends, backend, &Backend::name)->gpu_driver;
}

Inventory discover(System system, const std::vector<std::string>& backends, bool with_gpus) {
  Inventory inventory;
  for (const Backend& backend : all_backends) {
    if (!backends.empty() && std::ranges::count(backends, backend.name) == 0) continue;
    if (backend.gpu_driver && !with_gpus) continue;
    Finding finding = backend.find(system);
    finding.backend = backend.name;
    for (Device& device : finding.devices) device.info.backend = backend.name;
    note_for_later_backends(finding, backend.gpu_driver, system);
    for (Device& device : finding.devices) {
      for (const int ordinal : device.ordinals)
        device.info.aliases.push_back(text("cuda:{}", ordinal));
    }
    if (backend.gpu_driver) {
      std::ranges::copy(finding.devices, std::back_inserter(inventory.devices));
    } else {
      for (const char* kind : {"gpu", "cpu", "ram"}) merge_kind(inventory.devices, finding, kind);
      merge_platforms(inventory.devices, finding);
    }
    inventory.findings.push_back(std::move(finding));
  }
  add_placeholders(inventory);
  const auto gpus = static_cast<double>(std::ranges::count_if(inventory.devices, of_kind("gpu")));
  const auto share_budget = [&](std::vector<Device>& devices) {
    for (Device& device : devices) {
      if (of_kind("gpu")(device)) device.cpu_budget = gpus_cpu_budget / gpus;
    }
  };
  share_budget(inventory.devices);
  for (Finding& finding : inventory.findings) share_budget(finding.devices);
  std::ranges::stable_sort(inventory.devices, listed_before);
  system.cpus = job_cpus(system);
  add_usage_and_models(system, inventory.devices);
  inventory.system = std::move(system);
  return inventory;
}

}  // namespace joulemark::detail::inline devices_folder
