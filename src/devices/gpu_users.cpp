#include "devices/gpu_users.h"

#include <algorithm>

#include "base/text.h"
#include "devices/job_processes.h"

namespace joulemark::detail::inline devices_folder {
namespace {

std::string status_field(int process, const char* key) {
  return field_of(read_word(text("/proc/{}/status", process)), key);
}

bool descends(int process, const std::vector<int>& job) {
  // Ids are reused, so the parents may seem to form a circle.
  for (int depth = 0; depth < 256 && process > 0; ++depth) {
    if (std::ranges::count(job, process) > 0) return true;
    process = number_after(status_field(process, "PPid:"), "").value_or(0);
  }
  return false;
}

}  // namespace

bool in_hosts_process_namespace(const Path& procfs) {
  std::error_code ignored;
  return std::filesystem::read_symlink(procfs / "self/ns/pid", ignored) == "pid:[4026531836]";
}

std::vector<GpuUser> users_of(const GpuControl& gpu, const std::vector<int>& job) {
  std::vector<GpuUser> users;
  if (!in_hosts_process_namespace()) return users;
  for (const int process : gpu.processes()) {
    const auto user = parse_integer(status_field(process, "Uid:"));
    // The driver goes on listing one that has ended for a moment.
    if (!user && other_if_alive(process) != JobProcesses::Owner::other) continue;
    users.push_back({process, user ? std::optional(static_cast<unsigned>(*user)) : std::nullopt,
                     descends(process, job)});
  }
  return users;
}

bool is_stopped(int process) { return status_field(process, "State:") == "T"; }

}  // namespace joulemark::detail::inline devices_folder
