#pragma once

#include "devices/attribute.h"

// How much of the CPUs and the memory this job may use, and how much is in use.
namespace joulemark::detail::inline devices_folder {

/// For `System::cpus`, which the others here go by.
JobCpus job_cpus(const System& system);

struct CpuShare {
  double cpus = 0;       ///< Logical CPUs, after affinity and cgroup quota.
  double installed = 0;  ///< All logical CPUs of the socket.
  Sensor busy_time;
  std::vector<int> allowed;
};

/// The job's share of one of `socket_count` sockets.
CpuShare cpu_share(const System& system, int socket, int socket_count);

/// How long each socket's CPUs have been busy, for anybody.
class BusyTicks {
 public:
  struct Socket {
    double cpus = 0;
    double all = 0;
    double allowed = 0;  ///< On the CPUs that the job may use.
  };

  BusyTicks(const System& system, int socket_count);
  /// Empty on failure. It is valid until the next call.
  std::span<const Socket> read();

 private:
  struct Place {
    int socket = -1;
    bool allowed = false;
  };

  template <class Visit>
  void for_sockets_of(int cpu, Visit visit);

  std::vector<Socket> sockets_;
  std::map<int, Place> places_;
  std::shared_ptr<CpuTicks> ticks_;
};

struct MemoryShare {
  double bytes = 0;  ///< Installed, or the cgroup's limit if that is lower.
  bool limited = false;
  Sensor in_use;
};

MemoryShare memory_share(const System& system);

}  // namespace joulemark::detail::inline devices_folder
