#include "devices/backends.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline devices_folder {

Device make_device(std::string id, std::string name) {
  Device device;
  const std::string_view kind = kind_of(id);
  device.info.in_total = kind != "platform" && !is_part(id);
  if (kind == "platform") device.info.ceiling = machine_ceiling;
  if (kind == "cpu" || kind == "ram") device.info.ceiling = socket_ceiling;
  device.info.id = std::move(id);
  device.info.name = std::move(name);
  return device;
}

Finding absent(std::string reason, std::string remedy) {
  return {.state = Availability::absent, .reason = std::move(reason), .remedy = std::move(remedy)};
}

Finding found(std::vector<Device> devices, std::string remedy) {
  Finding finding{.devices = std::move(devices)};
  if (finding.devices.empty() || std::ranges::any_of(finding.devices, &Device::measured)) {
    return finding;
  }
  finding.reason = finding.devices.front().info.error;
  finding.state =
      contains(finding.reason, errno_text(EACCES)) ? Availability::denied : Availability::failed;
  finding.remedy = std::move(remedy);
  return finding;
}

}  // namespace joulemark::detail::inline devices_folder
