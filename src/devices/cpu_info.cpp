#include "devices/cpu_info.h"

#include "base/text.h"
#include "devices/backends.h"

namespace joulemark::detail {

CpuInfo cpu_info(const System& system) {
  CpuInfo info;
  // The first processor's entry is enough, and the whole file is slow on a large machine.
  for (const std::string& line : split(read_file(system.procfs / "cpuinfo").value_or(""), '\n')) {
    const std::string_view value = trim(std::string_view(line).substr(line.find(':') + 1));
    if (line.starts_with("model name")) info.model = value;
    if (line.starts_with("vendor_id"))
      info.amd = value == "AuthenticAMD" || value == "HygonGenuine";
    if (line.starts_with("flags") && contains(value, " hypervisor")) info.virtualized = true;
  }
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

}  // namespace joulemark::detail
