#pragma once

// Each back end probes by reading, never by model name, and never throws for missing hardware.
// docs/sensors.md says what each one's figures contain.

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

Finding find_nvml(const System& system);
Finding find_amdgpu(const System& system);
Finding find_intel_gpu(const System& system);
Finding find_powercap(const System& system);
Finding find_perf(const System& system);
Finding find_amd_energy(const System& system);
Finding find_daemon(const System& system);
Finding find_grace(const System& system);
Finding find_acpi(const System& system);
Finding find_jetson(const System& system);
Finding find_cray(const System& system);
Finding find_battery(const System& system);

/// A device with the ceiling and the place in the total that its id implies.
Device make_device(std::string id, std::string name = "");

Finding absent(std::string reason, std::string remedy = "Nothing to do on other hardware");
/// Ok if any of the devices is measured; otherwise failed or denied, with the first one's error.
Finding found(std::vector<Device> devices, std::string remedy);

}  // namespace joulemark::detail::inline devices_folder
