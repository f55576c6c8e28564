#include "devices/cpu_info.h"

#include "base/text.h"
#include "devices/backends.h"

namespace joulemark::detail::inline devices_folder {

namespace {

/// The name has it on most of Intel's processors. On x86, a bogomips is half a tick of a clock
/// that runs at the base rate.
std::optional<double> base_ghz(const System& system, const CpuInfo& info, double bogomips) {
  const Path cpu = system.sysfs / "devices/system/cpu/cpu0";
  const auto file = [&](const char* name) {
    return parse_number(read_word(cpu / name)).value_or(0);
  };
  const std::size_t at = info.model.rfind('@');
  const std::string named =
      at == std::string::npos ? "" : info.model.substr(at + 1, info.model.rfind("GHz") - at - 1);
  for (const double ghz :
       {parse_number(trim(named)).value_or(0), file("cpufreq/base_frequency") / 1e6,
        file("acpi_cppc/nominal_freq") / 1e3,
        info.arm ? file("cpufreq/cpuinfo_max_freq") / 1e6 : bogomips / 2e3}) {
    if (ghz >= 0.5 && ghz <= 6) return ghz;
  }
  return std::nullopt;
}

}  // namespace

CpuInfo cpu_info(const System& system) {
  // The first processor's entry is enough, and the whole file is slow on a large machine.
  std::map<std::string, std::string> entry;
  for (const std::string& line : split(read_file(system.procfs / "cpuinfo").value_or(""), '\n')) {
    if (line.empty() && entry.contains("flags")) break;
    const std::size_t colon = line.find(':');
    entry.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  const auto number = [&](const char* key) { return parse_number(entry[key]).value_or(0); };
  CpuInfo info{.amd = entry["vendor_id"] == "AuthenticAMD" || entry["vendor_id"] == "HygonGenuine",
               .arm = entry.contains("CPU implementer"),
               .virtualized = contains(entry["flags"], " hypervisor"),
               .family = number_after(entry["cpu family"], "").value_or(0),
               .model_number = number_after(entry["model"], "").value_or(0),
               .cpus_per_socket = number("siblings")};
  if (!entry["model name"].empty()) info.model = entry["model name"];
  // Whatever topology a hypervisor makes up, a guest's CPU is usually one thread of a core.
  if (info.virtualized) {
    info.threads_per_core = 2;
  } else if (number("cpu cores") >= 1) {
    info.threads_per_core = std::max(number("siblings") / number("cpu cores"), 1.0);
  }
  info.base_ghz = base_ghz(system, info, std::max(number("bogomips"), 0.0));
  if (!info.base_ghz && number("cpu MHz") >= 500) info.base_ghz = number("cpu MHz") / 1e3;
  return info;
}

std::optional<int> socket_of(const System& system, int cpu) {
  const Path topology = system.sysfs / text("devices/system/cpu/cpu{}/topology", cpu);
  return number_after(read_word(topology / "physical_package_id"), "");
}

Device rapl_device(std::string_view domain, int socket) {
  if (domain == "package") return make_device(text("cpu:{}", socket));
  if (domain == "dram") return make_device(text("ram:{}", socket), "DRAM");
  if (domain == "psys") {
    Device device =
        make_device(socket == 0 ? "platform" : text("platform/psys{}", socket), "RAPL psys");
    device.info.ceiling = chip_ceiling;  // The lower it is, the better a reset is told from a wrap.
    return device;
  }
  return make_device(text("cpu:{}/{}", socket, domain),
                     domain == "core" ? "Cores" : "Integrated GPU and uncore");
}

}  // namespace joulemark::detail::inline devices_folder
