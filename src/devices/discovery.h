#pragma once

#include <string>
#include <vector>

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

struct Inventory {
  /// Every device once, under its final id. There is always a CPU and a RAM device.
  std::vector<Device> devices;
  /// Each back end that was tried, with its own view of the devices.
  std::vector<Finding> findings;
  System system;  ///< As discovery has filled it in.
};

/// The back ends' names, in order of preference.
std::vector<std::string> backend_names();

bool is_gpu_driver(std::string_view backend);

/// Tries the named back ends, or all if none is named. Starting NVML can take seconds, so GPUs are
/// looked for only if `with_gpus`.
Inventory discover(System system, const std::vector<std::string>& backends, bool with_gpus);

}  // namespace joulemark::detail::inline devices_folder
