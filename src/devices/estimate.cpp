// docs/sensors.md gives the sources of these coefficients, and how far off they can be.

#include "devices/estimate.h"

#include <algorithm>

#include "base/text.h"
#include "devices/cpu_info.h"
#include "devices/usage.h"

namespace joulemark::detail {
namespace {

PowerModel cpu_model(const CpuShare& share, std::optional<Watts> tdp) {
  if (tdp) {
    const Watts rated = *tdp * (share.cpus / share.installed);
    return {rated * 0.12, rated * 1.02, 0.5, 2,
            text("12% to 102% of the socket's rated {:.4g} W by utilization, for {:.4g} of its "
                 "{:.4g} logical CPUs",
                 tdp->value, share.cpus, share.installed)};
  }
  return {Watts{0.74} * share.cpus, Watts{3.5} * share.cpus, 0.5, 2,
          text("0.74 to 3.5 W by utilization for each of {:.4g} logical CPUs", share.cpus)};
}

PowerModel memory_model(const MemoryShare& share, double part) {
  constexpr double watts_per_gibibyte = 0.15;
  const double gibibytes = share.bytes * part / 0x1p30;
  const Watts power{watts_per_gibibyte * gibibytes};
  return {power, power, 0.05 / watts_per_gibibyte, 0.4 / watts_per_gibibyte,
          text("{} W for each of {:.4g} GiB {}", watts_per_gibibyte, gibibytes,
               share.limited ? "that the cgroup allows" : "installed")};
}

std::vector<Device*> wholes_of_kind(std::vector<Device>& devices, std::string_view kind) {
  std::vector<Device*> matching;
  for (Device& device : devices) {
    if (kind_of(device.info.id) == kind && !is_part(device.info.id)) matching.push_back(&device);
  }
  return matching;
}

}  // namespace

void add_usage_and_models(const System& system, std::vector<Device>& devices) {
  const CpuInfo cpu = cpu_info(system);
  const auto sockets = wholes_of_kind(devices, "cpu");
  for (Device* device : sockets) {
    if (device->info.name.empty()) device->info.name = cpu.model;
    CpuShare share = cpu_share(system, number_after(device->info.id, "cpu:").value_or(0),
                               static_cast<int>(sockets.size()));
    share.busy_time.costly = device->measured();
    // A socket that the job may not run on has no utilization of the job's to estimate from.
    if (share.cpus <= 0 && share.installed > 0 && !device->measured()) device->visible = false;
    if (share.cpus <= 0 || !device->probe(share.busy_time)) continue;
    // A guest sees the host's rating, but owns only a part of the socket.
    device->info.model.emplace(cpu_model(share, cpu.virtualized ? std::nullopt : device->tdp))
        .cpus = share.allowed;
  }

  const auto memories = wholes_of_kind(devices, "ram");
  MemoryShare memory = memory_share(system);
  memory.in_use.costly = true;
  if (memories.empty() || memory.bytes <= 0) return;
  memories.front()->probe(memory.in_use);
  for (Device* device : memories) {
    if (device->sensors.empty()) continue;  // An estimate takes its times from readings.
    device->info.model = memory_model(memory, 1.0 / static_cast<double>(memories.size()));
  }
}

}  // namespace joulemark::detail
