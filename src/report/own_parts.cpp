#include "report/own_parts.h"

#include <algorithm>

#include "report/layer_names.h"

namespace joulemark::detail::inline report_folder {

std::vector<OwnPart> own_parts(const Report& report) {
  std::vector<OwnPart> parts(report.regions.size());
  std::vector<std::size_t> ancestors;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const RegionReport& region = report.regions[index];
    ancestors.resize(std::min(region.depth, ancestors.size()));
    OwnPart& part = parts[index];
    part.seconds = region.seconds;
    for (const DeviceReport& device : report.devices) {
      const auto entry = region.devices.find(device.id);
      if (device.in_total && entry != region.devices.end() && entry->second)
        part.devices[device.id] = entry->second.value_or(Joules{});
    }
    if (!ancestors.empty()) {
      OwnPart& parent = parts[part.parent.emplace(ancestors.back())];
      parent.seconds = std::max(parent.seconds - part.seconds, Seconds{});
      for (const auto& [id, joules] : part.devices)
        parent.devices[id] = std::max(parent.devices[id] - joules, Joules{});
    }
    ancestors.push_back(index);
  }
  return parts;
}

std::vector<OwnPart> own_layer_parts(const Report& report) {
  std::vector<OwnPart> parts = own_parts(report);
  for (const DeviceReport& device : report.devices) {
    std::vector<Joules*> claims;
    Joules claimed;
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const auto claim = parts[index].devices.find(device.id);
      if (claim != parts[index].devices.end() && is_layer_or_activity(report.regions[index]))
        claimed += *claims.emplace_back(&claim->second);
    }
    const Joules total = device.joules.value_or(claimed);
    if (claimed <= total) continue;
    for (Joules* claim : claims) *claim = *claim * (total / claimed);
  }
  return parts;
}

}  // namespace joulemark::detail::inline report_folder
