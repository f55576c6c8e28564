#pragma once

#include "devices/control.h"

namespace joulemark::detail::inline control_folder {

/// The GPUs among the devices. Throws Error if there is none, or one cannot be both set and
/// measured.
std::vector<Device> tunable(std::vector<Device> devices);

/// How long work must last for its energy to be measured well.
Seconds probe_length_for(const Device& gpu);

/// The same on every rank that sees this GPU, and on no other.
std::string job_wide_key(const Device& gpu);

}  // namespace joulemark::detail::inline control_folder
