#include "devices/usage.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "devices/attribute.h"
#include "devices/cgroup.h"
#include "devices/cpu_info.h"
#include "devices/cpu_ticks.h"

namespace joulemark::detail::inline devices_folder {
namespace {

Read busy_ticks_reader(std::shared_ptr<CpuTicks> file, std::vector<int> cpus) {
  return [file = std::move(file), cpus = std::move(cpus)] {
    std::int64_t ticks = 0;
    bool any = false;
    file->each([&](int cpu, std::int64_t busy) {
      if (!std::ranges::binary_search(cpus, cpu)) return;
      ticks += busy;
      any = true;
    });
    return any ? Reading::of(ticks) : file->failure();
  };
}

std::vector<int> only_allowed(std::vector<int> cpus, const System& system) {
  const std::string status = read_file(system.procfs / "self/status", 65536).value_or("");
  constexpr std::string_view key = "Cpus_allowed_list:";
  const std::size_t at = status.find(key);
  if (at == std::string::npos) return cpus;
  const std::size_t start = at + key.size();
  const auto allowed = parse_cpu_list(status.substr(start, status.find('\n', start) - start));
  std::vector<int> both;
  std::ranges::set_intersection(cpus, allowed, std::back_inserter(both));
  // LXCFS renumbers a container's CPUs in /proc/stat, which then lists just the allowed ones.
  return both.size() < allowed.size() && cpus.size() <= allowed.size() ? cpus : both;
}

}  // namespace

JobCpus job_cpus(const System& system) {
  const auto ticks = std::make_shared<CpuTicks>(system.procfs / "stat");
  return {ticks, only_allowed(ticks->online(), system), cpu_limit(system).has_value()};
}

BusyTicks::BusyTicks(const System& system, int socket_count)
    : sockets_(socket_count), ticks_(system.cpus.ticks) {
  const std::vector<int>& allowed = system.cpus.allowed;
  for (const int cpu : ticks_->online()) {
    const int socket = socket_count > 1 ? socket_of(system, cpu).value_or(-1) : 0;
    places_[cpu] = {socket < socket_count ? socket : -1, std::ranges::binary_search(allowed, cpu)};
    for_sockets_of(cpu, [](Socket& its, double part) { its.cpus += part; });
  }
}

/// Without a topology, each socket is given an equal part of each CPU.
template <class Visit>
void BusyTicks::for_sockets_of(int cpu, Visit visit) {
  const auto place = places_.find(cpu);
  if (place == places_.end()) return;
  if (place->second.socket >= 0) return visit(sockets_[place->second.socket], 1.0);
  for (Socket& socket : sockets_) visit(socket, 1 / static_cast<double>(sockets_.size()));
}

std::span<const BusyTicks::Socket> BusyTicks::read() {
  bool any = false;
  for (Socket& socket : sockets_) socket.all = socket.allowed = 0;
  ticks_->each([&](int cpu, std::int64_t busy) {
    any = true;
    for_sockets_of(cpu, [&](Socket& socket, double part) {
      socket.all += part * static_cast<double>(busy);
      if (places_.at(cpu).allowed) socket.allowed += part * static_cast<double>(busy);
    });
  });
  return any ? sockets_ : std::span<const Socket>();
}

CpuShare cpu_share(const System& system, int socket, int socket_count) {
  std::vector<int> online = system.cpus.ticks->online();
  std::vector<int> allowed = system.cpus.allowed;
  const auto machine_cpus = static_cast<double>(allowed.size());

  // Without a topology, each socket is given an equal part of the whole machine.
  double part = 1.0 / socket_count;
  if (socket_count > 1 && !online.empty() && socket_of(system, online.front())) {
    const auto elsewhere = [&](int cpu) { return socket_of(system, cpu) != socket; };
    std::erase_if(online, elsewhere);
    std::erase_if(allowed, elsewhere);
    part = 1;
  }
  const auto watched = static_cast<double>(allowed.size());
  const auto ticks_per_second = static_cast<double>(sysconf(_SC_CLK_TCK));
  CpuShare share{.cpus = watched * part, .installed = static_cast<double>(online.size()) * part};
  share.busy_time = {{.quantity = Quantity::busy_time,
                      .scale = 1 / ticks_per_second / std::max(watched, 1.0),
                      .source = system.procfs / "stat"},
                     busy_ticks_reader(system.cpus.ticks, allowed)};
  share.allowed = std::move(allowed);
  const auto limit = system.cpus.has_quota ? cpu_limit(system) : std::nullopt;
  if (limit && limit->amount < machine_cpus) {
    share.cpus *= limit->amount / machine_cpus;
    if (limit->usage().ok()) {
      share.busy_time = {
          {.quantity = Quantity::busy_time, .scale = 1e-6 / limit->amount, .source = "cgroup"},
          limit->usage};
    }
  }
  return share;
}

MemoryShare memory_share(const System& system) {
  const Path meminfo = system.procfs / "meminfo";
  const auto file = std::make_shared<Attribute>(meminfo, 256);
  const std::int64_t total = keyed_integer(file->read().value_or(""), "MemTotal:").value_or(0);
  MemoryShare share{.bytes = static_cast<double>(total) * 1024};
  share.in_use = {{.quantity = Quantity::memory, .scale = 1024, .source = meminfo}, [file, total] {
                    const auto spare = keyed_integer(file->read().value_or(""), "MemAvailable:");
                    return spare ? Reading::of(total - *spare) : file->failure();
                  }};
  if (const auto limit = memory_limit(system); limit && limit->amount < share.bytes) {
    share.bytes = limit->amount;
    share.limited = true;
    if (limit->usage().ok()) {
      share.in_use = {{.quantity = Quantity::memory, .source = "cgroup"}, limit->usage};
    }
  }
  return share;
}

}  // namespace joulemark::detail::inline devices_folder
