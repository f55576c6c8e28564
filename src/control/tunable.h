#pragma once

#include "control/tuning_host.h"
#include "devices/control.h"

namespace joulemark::detail::inline control_folder {

/// The GPUs to tune. Unless they are named, those are the ones on which this job alone computes, or
/// else the only one, if nobody is known to. Throws Error if there is none, or one cannot be both
/// set and measured.
std::vector<Device> tunable(const TuningHost& host);

/// Whether `tunable` can tell only once the job has begun to work. It does not throw.
bool must_see_work(const TuningHost& host);

/// Throws Error if another program computes on it.
void check_unshared(const Device& gpu);

/// How long work must last for its energy to be measured well.
Seconds probe_length_for(const Device& gpu);

/// The same on every rank that sees this GPU, and on no other.
std::string job_wide_key(const Device& gpu);

}  // namespace joulemark::detail::inline control_folder
