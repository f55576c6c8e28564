#include "devices/cgroup.h"

#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"

namespace joulemark::detail::inline devices_folder {
namespace {

/// This process's groups for a controller, with all their ancestors, in both cgroup versions.
std::vector<Path> enclosing_groups(const System& system, const std::string& controller) {
  // A container that mounts the host's sysfs elsewhere still has its own group under /sys.
  std::vector<Path> roots{system.sysfs / "fs/cgroup"};
  if (const Path beside = system.procfs.parent_path() / "sys"; beside != system.sysfs) {
    roots.push_back(beside / "fs/cgroup");
  }
  std::vector<Path> groups;
  for (const std::string& line : split(read_word(system.procfs / "self/cgroup"), '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    const Path membership = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const Path& root : roots) {
      groups.push_back(unified ? root : root / controller);
      for (const Path& step : membership.relative_path()) groups.push_back(groups.back() / step);
    }
  }
  return groups;
}

Read keyed_reader(const Path& path, std::string key) {
  return [file = std::make_shared<Attribute>(path, 4096), key = std::move(key)] {
    const auto value = keyed_integer(file->read().value_or(""), key);
    return value ? Reading::of(*value) : file->failure();
  };
}

Read cpu_microseconds(const Path& group) {
  if (!path_exists(group / "cpuacct.usage")) return keyed_reader(group / "cpu.stat", "usage_usec ");
  return [nanoseconds = integer_reader(group / "cpuacct.usage")] {
    Reading reading = nanoseconds();
    reading.value /= 1000;
    return reading;
  };
}

std::optional<CgroupLimit> cpu_limit_of(const Path& group) {
  auto quota = split(read_word(group / "cpu.max"), ' ');
  const bool unified = quota.size() == 2;
  if (!unified) {
    quota = {read_word(group / "cpu.cfs_quota_us"), read_word(group / "cpu.cfs_period_us")};
  }
  const double allowed = parse_number(quota[0]).value_or(0);
  const double period = parse_number(quota[1]).value_or(0);
  if (allowed <= 0 || period <= 0) return std::nullopt;
  return CgroupLimit{allowed / period, cpu_microseconds(group)};
}

std::optional<CgroupLimit> memory_limit_of(const Path& group) {
  const bool unified = path_exists(group / "memory.max");
  const auto bytes = read_integer(group / (unified ? "memory.max" : "memory.limit_in_bytes"));
  if (!bytes || *bytes <= 0) return std::nullopt;
  return CgroupLimit{
      static_cast<double>(*bytes),
      [charged = integer_reader(group / (unified ? "memory.current" : "memory.usage_in_bytes")),
       cache = keyed_reader(group / "memory.stat",
                            unified ? "inactive_file " : "total_inactive_file ")] {
        Reading reading = charged();
        reading.value = std::max<std::int64_t>(0, reading.value - cache().value);
        return reading;
      }};
}

std::optional<CgroupLimit> tightest(const std::vector<Path>& groups,
                                    std::optional<CgroupLimit> (*limit_of)(const Path&)) {
  std::optional<CgroupLimit> result;
  for (const Path& group : groups) {
    auto limit = limit_of(group);
    if (limit && (!result || limit->amount <= result->amount)) result = std::move(limit);
  }
  return result;
}

/// From Slurm 26.05, the name is an id with no prefix.
bool is_slurm_job(const Path& group) {
  return group.filename().native().starts_with("job_") ||
         group.parent_path().native().ends_with("slurmstepd.scope");
}

}  // namespace

std::optional<CgroupLimit> cpu_limit(const System& system) {
  return tightest(enclosing_groups(system, "cpu"), cpu_limit_of);
}

std::optional<CgroupUsage> own_cgroup(const System& system) {
  std::optional<CgroupUsage> found;
  for (const Path& group : enclosing_groups(system, "cpuacct")) {
    // Only the machine's root has the one file (version 1), or lacks the other (version 2).
    const bool is_root =
        path_exists(group / "release_agent") ||
        (!path_exists(group / "cpuacct.usage") && !path_exists(group / "cgroup.type"));
    const Read usage = cpu_microseconds(group);
    if (is_root || !usage().ok()) continue;
    found = {group, usage};
    if (is_slurm_job(group)) break;  // Its steps lie within.
  }
  // Where Slurm does not count CPU time by cgroup, all the node's jobs stay in its daemon's.
  if (found && found->folder.filename() == "slurmd.service") return std::nullopt;
  return found;
}

std::optional<CgroupLimit> memory_limit(const System& system) {
  return tightest(enclosing_groups(system, "memory"), memory_limit_of);
}

}  // namespace joulemark::detail::inline devices_folder
