#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

struct CpuInfo {
  std::string model = "CPU";
  bool amd = false;
  bool arm = false;
  bool virtualized = false;
  int family = 0;  ///< These two are from CPUID.
  int model_number = 0;
  double threads_per_core = 1;
  double cpus_per_socket = 0;  ///< Logical ones; 0 if unknown.
  std::optional<double> base_ghz;
};

CpuInfo cpu_info(const System& system);
/// The socket of a logical CPU, if sysfs tells.
std::optional<int> socket_of(const System& system, int cpu);

/// A RAPL domain as a device: "package", "dram", "psys", or a part of the package.
Device rapl_device(std::string_view domain, int socket);

}  // namespace joulemark::detail::inline devices_folder
