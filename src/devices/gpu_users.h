#pragma once

#include <optional>
#include <vector>

#include "devices/control.h"

namespace joulemark::detail::inline devices_folder {

/// Drivers give the ids of the host, where one may equal that of an unrelated process here.
bool in_hosts_process_namespace(const Path& procfs = "/proc");

/// A process that computes on a GPU.
struct GpuUser {
  int process = 0;
  std::optional<unsigned> user;  ///< Nothing if /proc hides it.
  bool descends = false;         ///< It is one of the job's first processes, or descends from one.
};

/// `job` has the ids of the job's first processes. None where that cannot be told, as in a
/// container.
std::vector<GpuUser> users_of(const GpuControl& gpu, const std::vector<int>& job);

/// By a signal, such as that of Ctrl-Z.
bool is_stopped(int process);

}  // namespace joulemark::detail::inline devices_folder
