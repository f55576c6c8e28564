#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "devices/attribute.h"
#include "devices/backends.h"
#include "devices/counter_sum.h"
#include "devices/cpu_info.h"

namespace joulemark::detail::inline devices_folder {
namespace {

// The kernel counts 2^-32 J in 64 unsigned bits, which 400 W fill in four months. No chip has a
// unit as fine as the lowest eight, and without them a count fits a Reading.
constexpr unsigned dropped_bits = 8;
constexpr double counts_per_unit = 1U << dropped_bits;
constexpr double perf_range = 0x1p64 / counts_per_unit;

Read perf_counter(std::int64_t type, std::int64_t event, int cpu) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = static_cast<std::uint32_t>(type);
  attributes.config = event;
  const auto file = std::make_shared<File>(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  return [file, open_error = errno] {
    if (!*file) return Reading::failure("perf_event_open: " + errno_text(open_error));
    std::uint64_t count = 0;
    if (read(file->descriptor(), &count, sizeof count) != sizeof count)
      return Reading::failure("the perf counter could not be read");
    return Reading::of(static_cast<std::int64_t>(count >> dropped_bits));
  };
}

/// The kernel names one CPU for each socket or die.
std::map<int, std::vector<int>> readers_by_socket(const System& system, const Path& root) {
  std::map<int, std::vector<int>> readers;
  const bool socket_wide = cpu_info(system).amd;
  for (const int cpu : parse_cpu_list(read_word(root / "cpumask"))) {
    auto& cpus = readers[socket_of(system, cpu).value_or(static_cast<int>(readers.size()))];
    if (cpus.empty() || !socket_wide) cpus.push_back(cpu);
  }
  return readers;
}

}  // namespace

Finding find_perf(const System& system) {
  const Path root = system.sysfs / "bus/event_source/devices/power";
  const auto type = read_integer(root / "type");
  const auto no_events = [] { return absent("perf has no energy events", "See powercap"); };
  if (!type) return no_events();
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> domains{
      {{"energy-pkg", "package"},
       {"energy-cores", "core"},
       {"energy-gpu", "uncore"},
       {"energy-ram", "dram"},
       {"energy-psys", "psys"}}};

  std::vector<Device> devices;
  const auto readers = readers_by_socket(system, root);
  for (const auto& [socket, cpus] : readers) {
    for (const auto& [file, domain] : domains) {
      const std::string definition = read_word(root / "events" / file);
      const auto event = parse_integer(definition.substr(definition.find('=') + 1), 16);
      const auto scale = parse_number(read_word(root / "events" / text("{}.scale", file)));
      const bool whole_machine = domain == "psys";
      if (!event || !scale || (whole_machine && socket != readers.begin()->first)) continue;
      std::vector<Sensor> dies;
      for (const int cpu : std::span(cpus).first(whole_machine ? 1 : cpus.size())) {
        const Channel channel{.scale = *scale * counts_per_unit,
                              .range = perf_range,
                              .period = 1ms,
                              .source = text("perf {}", file)};
        dies.push_back({channel, perf_counter(*type, *event, cpu)});
      }
      devices.emplace_back(rapl_device(domain, socket)).probe(sum_of_dies(std::move(dies), false));
    }
  }
  if (devices.empty()) return no_events();
  return found(std::move(devices),
               "It needs the capability CAP_PERFMON, which a container gets "
               "from --cap-add PERFMON; otherwise see powercap");
}

}  // namespace joulemark::detail::inline devices_folder
