#pragma once

#include "devices/nvml_api.h"
#include "devices/sensor.h"

namespace joulemark::detail::nvml {

/// Which hardware a card's power and energy sensors are read for.
enum class Scope : std::uint8_t {
  gpu,
  module,          ///< The GPU with the Grace CPU and memory beside it.
  gpu_of_module,   ///< The GPU alone, though its counter may cover more.
  part_of_module,  ///< The GPU, with an equal part of what its module draws beside its GPUs.
};

/// Whether the card reports for a module that is more than itself.
bool reports_module(const Api& api, Handle handle);
bool reports_gpu_alone(const Api& api, Handle handle);

/// Adds every sensor that the card answers for. `device.info.uuid` must be set. `module` has
/// all GPUs of its module, for Scope::part_of_module.
void add_sensors(Device& device, const SharedApi& api, Handle handle, Scope scope,
                 const std::vector<Handle>& module);

/// Adds the ids of the processes that have a compute context on the card.
Status add_computing(const Api& api, Handle handle, std::vector<int>& processes);

/// For Device::loads and Device::control.
std::function<ProcessLoads()> process_loads(const SharedApi& api, Handle handle);
std::shared_ptr<GpuControl> control_of(const SharedApi& api, const std::string& uuid);

}  // namespace joulemark::detail::nvml
