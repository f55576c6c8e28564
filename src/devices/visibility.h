#pragma once

#include <optional>
#include <string>
#include <vector>

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// A GPU as a compute runtime sees it.
struct RuntimeGpu {
  std::size_t device = 0;  ///< Index into the back end's devices.
  /// Its UUID, and those of its MIG slices.
  std::vector<std::string> uuids;
};

/// Applies a variable such as CUDA_VISIBLE_DEVICES to GPUs in the runtime's order. An invalid
/// entry ends the list, as it does in the runtime, and adds a warning unless it is the usual "-1".
std::vector<RuntimeGpu> apply_visibility(const char* variable, std::vector<RuntimeGpu> gpus,
                                         std::vector<Warning>& warnings);

/// Hides all devices but `visible`, and gives those their ordinals.
void set_ordinals(std::vector<Device>& devices, const std::vector<RuntimeGpu>& visible);

}  // namespace joulemark::detail::inline devices_folder
