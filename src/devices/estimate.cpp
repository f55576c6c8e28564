// benchmarks/estimates.py fits these coefficients. docs/sensors.md says how far off they can be.

#include "devices/estimate.h"

#include <algorithm>

#include "base/text.h"
#include "devices/cpu_info.h"
#include "devices/usage.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// What a kind of processor draws at full load.
struct Lineage {
  double of_rating;
  double watts_per_core_ghz;
};

/// A hypervisor may show no more of the name than "AMD EPYC", or another name altogether.
Lineage lineage_of(const CpuInfo& cpu) {
  if (cpu.arm) return {1, 1};  // From the ratings of Grace and Altra. No data backs it.
  const bool server =
      contains(cpu.model, "EPYC") || (cpu.virtualized && !contains(cpu.model, "Ryzen"));
  if (!cpu.amd || !server || cpu.family < 0x17) return {1, 3.6};
  const bool first_zen = cpu.family == 0x18 || (cpu.family == 0x17 && cpu.model_number < 0x30);
  return first_zen ? Lineage{0.62, 2.0} : Lineage{0.78, 1.6};
}

PowerModel cpu_model(const CpuInfo& cpu, const CpuShare& share, std::optional<Watts> tdp) {
  constexpr double idle_part = 0.12;
  const Lineage lineage = lineage_of(cpu);
  PowerModel model{.low = 0.35, .high = 3, .cpus = share.allowed, .bend = 0.65};
  std::string source;
  // A guest sees the host's rating, but does not know its part of the socket.
  if (tdp && !cpu.virtualized) {
    model.full = *tdp * (lineage.of_rating * share.cpus / share.installed);
    model.low = 0.4;
    model.high = 1.5;
    source = text("{:.4g} of the {:.4g} logical CPUs of a socket rated at {:.4g} W", share.cpus,
                  share.installed, tdp->value);
  } else {
    const double cores = share.cpus / cpu.threads_per_core;
    const double ghz = cpu.base_ghz.value_or(2.5);
    model.full = {lineage.watts_per_core_ghz * cores * ghz};
    source = text("{:.4g} {} at {:.3g} GHz", cores, cores == 1 ? "core" : "cores", ghz);
    if (cpu.threads_per_core > 1) source += text(" ({:.4g} logical CPUs)", share.cpus);
  }
  model.idle = model.full * idle_part;
  model.basis =
      text("{:.3g} to {:.3g} W by utilization, for {}", model.idle.value, model.full.value, source);
  return model;
}

/// `busy_gibibytes` is the most that the job's CPUs can keep busy.
PowerModel memory_model(const MemoryShare& share, double busy_gibibytes, double part) {
  const double gibibytes = share.bytes / 0x1p30;
  const Watts idle{0.175 * gibibytes * part};
  const Watts full = idle + Watts{0.74 * std::min(gibibytes, busy_gibibytes) * part};
  // The data's loads all work the memory hard. One that does not leaves it idle.
  return {.idle = idle,
          .full = full,
          .low = 0.2,
          .high = 1.5,
          .basis = text("{:.3g} to {:.3g} W by the CPUs' utilization, for {:.4g} GiB {}",
                        idle.value, full.value, gibibytes * part,
                        share.limited ? "that the cgroup allows" : "installed"),
          .bend = 0.75};
}

std::vector<Device*> wholes_of_kind(std::vector<Device>& devices, std::string_view kind) {
  std::vector<Device*> matching;
  for (Device& device : devices) {
    if (whole_of_kind(kind)(device)) matching.push_back(&device);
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
    share.busy_time.slow_to_read = device->measured();
    // A socket that the job may not run on has no utilization of the job's to estimate from.
    if (share.cpus <= 0 && share.installed > 0 && !device->measured()) device->visible = false;
    if (share.cpus <= 0 || !device->probe(share.busy_time)) continue;
    device->info.model = cpu_model(cpu, share, device->tdp);
  }

  const auto memories = wholes_of_kind(devices, "ram");
  MemoryShare memory = memory_share(system);
  memory.in_use.slow_to_read = true;
  if (memories.empty() || memory.bytes <= 0) return;
  memories.front()->probe(memory.in_use);
  const double part = 1.0 / static_cast<double>(memories.size());
  for (Device* device : memories) {
    CpuShare cpus = cpu_share(system, 0, 1);
    cpus.busy_time.slow_to_read = device->measured();
    if (cpus.cpus <= 0 || !device->probe(cpus.busy_time)) continue;
    // Beyond the sizes in the data, more memory means denser chips, and no more traffic.
    const double socket_cpus = std::max(cpu.cpus_per_socket, 1.0);
    device->info.model = memory_model(memory, cpus.cpus * std::min(8.0, 192 / socket_cpus), part);
  }
}

}  // namespace joulemark::detail::inline devices_folder
