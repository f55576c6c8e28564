#pragma once

#include <optional>

#include "devices/sensor.h"

// amdgpu's binary gpu_metrics file, whose layout changes with its version.
namespace joulemark::detail::inline devices_folder {

/// The energy counter, if the file has a version whose layout is known.
std::optional<Sensor> amd_energy_counter(const Path& metrics);
/// Whether the card is slowed for power or heat, if the version tells.
std::optional<Sensor> amd_throttling(const Path& metrics);
/// Whether the file is in one of the formats of GPUs that share a package with the CPU.
bool has_apu_metrics(const Path& metrics);

}  // namespace joulemark::detail::inline devices_folder
