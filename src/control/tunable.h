#pragma once

#include "control/tuning_host.h"
#include "devices/control.h"

namespace joulemark::detail::inline control_folder {

/// The ids of the job's ranks on this machine. All ranks call it together.
std::vector<int> ranks_here(const Gather& gather);

/// The GPUs to tune. Of those that are only visible, they are the ones on which this rank computes,
/// or else the only one. Throws Error if there is none, if one cannot be both set and measured, or
/// if one that was not named fails `check_unshared`.
std::vector<Device> tunable(const TuningHost& host, const std::vector<int>& ranks);

/// Whether `tunable` can tell only once the job has begun to work. It does not throw.
bool must_see_work(const TuningHost& host);

/// Throws Error if another program computes on it than the `ranks`.
void check_unshared(const Device& gpu, const std::vector<int>& ranks);

/// How long work must last for its energy to be measured well.
Seconds probe_length_for(const Device& gpu);

/// The same on every rank that sees this GPU, and on no other.
std::string job_wide_key(const Device& gpu);

}  // namespace joulemark::detail::inline control_folder
