#pragma once

#include "devices/sensor.h"

namespace joulemark::detail {

struct CpuInfo {
  std::string model = "CPU";
  bool amd = false;
  bool virtualized = false;
};

CpuInfo cpu_info(const System& system);
/// The socket of a logical CPU, if sysfs tells.
std::optional<int> socket_of(const System& system, int cpu);

/// A RAPL domain as a device: "package", "dram", "psys", or a part of the package.
Device rapl_device(std::string_view domain, int socket);

}  // namespace joulemark::detail
