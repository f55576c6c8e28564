#pragma once

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// The tightest limit that any cgroup around this process sets, and that group's usage.
struct CgroupLimit {
  double amount = 0;
  Read usage;
};

/// The amount is in CPUs, and the usage in microseconds of CPU time.
std::optional<CgroupLimit> cpu_limit(const System& system);
/// Both are in bytes. The usage leaves out file cache that the kernel can drop.
std::optional<CgroupLimit> memory_limit(const System& system);

struct CgroupUsage {
  Path folder;
  Read cpu_microseconds;
};

/// The innermost group around this process, or its Slurm job's. Nothing if other jobs share it.
std::optional<CgroupUsage> own_cgroup(const System& system);

}  // namespace joulemark::detail::inline devices_folder
