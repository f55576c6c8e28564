#pragma once

#include "devices/sensor.h"

// How much of the CPUs and the memory this job may use, and how much is in use.
namespace joulemark::detail {

struct CpuShare {
  double cpus = 0;       ///< Logical CPUs, after affinity and cgroup quota.
  double installed = 0;  ///< All logical CPUs of the socket.
  Sensor busy_time;
  std::vector<int> allowed;
};

/// The job's share of one of `socket_count` sockets.
CpuShare cpu_share(const System& system, int socket, int socket_count);

struct MemoryShare {
  double bytes = 0;  ///< Installed, or the cgroup's limit if that is lower.
  bool limited = false;
  Sensor in_use;
};

MemoryShare memory_share(const System& system);

}  // namespace joulemark::detail
