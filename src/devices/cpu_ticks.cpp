#include "devices/cpu_ticks.h"

#include <array>
#include <charconv>

namespace joulemark::detail::inline devices_folder {
namespace {

/// Calls `visit(cpu, busy ticks)` for each "cpuN" line of /proc/stat.
void for_each_cpu(std::string_view stat, const CpuTicks::Visit& visit) {
  for (auto at = stat.find("\ncpu"); at != std::string_view::npos;
       at = stat.find("\ncpu", at + 1)) {
    // The CPU's number, then user, nice, system, idle, iowait, irq and softirq. Stolen time,
    // which follows, was spent on somebody else.
    std::array<std::int64_t, 8> fields{};
    const char* next = stat.begin() + at + 4;
    for (std::int64_t& field : fields) {
      while (next != stat.end() && *next == ' ') ++next;
      next = std::from_chars(next, stat.end(), field).ptr;
    }
    visit(static_cast<int>(fields[0]), fields[1] + fields[2] + fields[3] + fields[6] + fields[7]);
  }
}

std::vector<int> online_cpus(const Path& stat) {
  std::vector<int> online;
  for_each_cpu(read_file(stat, std::size_t{1} << 20U).value_or(""),
               [&](int cpu, std::int64_t /*busy*/) { online.push_back(cpu); });
  return online;
}

/// How much of /proc/stat holds the lines of these CPUs.
std::size_t stat_size(const std::vector<int>& cpus) {
  constexpr std::size_t longest_line = 224;
  return longest_line * (cpus.empty() ? 1 : cpus.back() + 2);
}

}  // namespace

CpuTicks::CpuTicks(const Path& stat)
    : online_(online_cpus(stat)), file_(stat, stat_size(online_)) {}

void CpuTicks::each(const Visit& visit) {
  const std::lock_guard lock(mutex_);
  if (now() >= fresh_until_) {
    content_ = file_.read().value_or("");
    // The kernel counts in steps of ten times this.
    if (file_.is_kept_open()) fresh_until_ = now() + 1ms;
  }
  for_each_cpu(content_, visit);
}

Reading CpuTicks::failure() {
  const std::lock_guard lock(mutex_);
  return file_.failure();
}

}  // namespace joulemark::detail::inline devices_folder
