#include "regions/device_lists.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline regions_folder {
namespace {

using Infos = std::map<std::size_t, const DeviceInfo*>;

/// The GPUs that a trace may be from: those in the total, less any that was idle throughout.
Infos working_gpus(const Report& report, Infos infos) {
  std::erase_if(infos, [&](const auto& entry) {
    return kind_of(entry.second->id) != "gpu" || !report.devices[entry.first].in_total;
  });
  Infos working = infos;
  std::erase_if(working, [&](const auto& entry) {
    return report.devices[entry.first].mean_utilization_percent == 0;
  });
  return working.empty() ? infos : working;
}

/// The traced process may have numbered its GPUs otherwise than the recorder did, so this goes by
/// the number only where several could be meant.
std::optional<std::size_t> gpu_of(const std::string& ordinal, const Infos& gpus) {
  if (gpus.size() == 1) return gpus.begin()->first;
  for (const auto& [index, info] : gpus) {
    const auto is_ordinal = [](const std::string& alias) { return alias.starts_with("cuda:"); };
    if (std::ranges::any_of(info->aliases, is_ordinal)
            ? std::ranges::count(info->aliases, ordinal) > 0
            : info->id.substr(3) == ordinal.substr(4))
      return index;
  }
  return std::nullopt;
}

}  // namespace

DeviceLists::DeviceLists(const Analysis& analysis, const std::vector<std::size_t>& runs,
                         const std::vector<std::string>& lists) {
  Infos infos;
  for (const std::size_t run : runs) {
    const RunPlacement& placement = analysis.placements[run];
    for (std::size_t device = 0; device < placement.devices.size(); ++device)
      infos.emplace(placement.devices[device].index, &placement.run->header().devices[device]);
  }
  const Infos gpus = working_gpus(analysis.report, infos);
  for (const std::string& list : lists) {
    const bool traced = list.starts_with("cuda:");
    const auto gpu = traced ? gpu_of(list, gpus) : std::nullopt;
    const std::vector<std::string> ids = split(list, ',');
    for (const auto& [index, info] : infos) {
      counted[index].push_back(traced ? gpu.value_or(index) == index || kind_of(info->id) != "gpu"
                                      : ids.empty() || std::ranges::count(ids, info->id) > 0);
    }
    are_ids = are_ids && !traced;
    if (!traced || gpu || gpus.empty()) continue;
    warnings.push_back(
        {"trace-several-gpus",
         text("The trace does not show which of the {} GPUs it is from, so each kernel is "
              "charged with the energy of all. Name it, as in --devices gpu:0.",
              gpus.size())});
  }
}

}  // namespace joulemark::detail::inline regions_folder
