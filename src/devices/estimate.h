#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// Gives each CPU socket and each memory device its usage sensors and a power model. For a
/// measured device, the model is the fallback in case its counter turns out to be frozen.
void add_usage_and_models(const System& system, std::vector<Device>& devices);

}  // namespace joulemark::detail::inline devices_folder
