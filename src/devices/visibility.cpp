#include "devices/visibility.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline devices_folder {
namespace {

const RuntimeGpu* gpu_named(const std::string& entry, const std::vector<RuntimeGpu>& gpus) {
  if (const auto index = parse_integer(entry)) {
    return *index >= 0 && *index < std::ssize(gpus) ? &gpus[*index] : nullptr;
  }
  std::string prefix = lower(entry);
  // Before driver 470, a slice was "MIG-<the parent's UUID>/<instance>/<instance>".
  if (prefix.starts_with("mig-gpu-")) prefix = prefix.substr(4, prefix.find('/') - 4);
  if (prefix.size() <= 4) return nullptr;
  const auto matches = [&](const RuntimeGpu& gpu) {
    return std::ranges::any_of(
        gpu.uuids, [&](const std::string& uuid) { return lower(uuid).starts_with(prefix); });
  };
  return std::ranges::count_if(gpus, matches) == 1 ? &*std::ranges::find_if(gpus, matches)
                                                   : nullptr;
}

}  // namespace

std::vector<RuntimeGpu> apply_visibility(const char* variable, std::vector<RuntimeGpu> gpus,
                                         std::vector<Warning>& warnings) {
  const auto list = environment(variable);
  if (!list) return gpus;
  std::vector<RuntimeGpu> visible;
  for (const std::string& entry : split(*list, ',')) {
    if (const RuntimeGpu* gpu = gpu_named(entry, gpus)) {
      visible.push_back(*gpu);
      continue;
    }
    if (entry != "-1" && !entry.empty()) {
      warnings.push_back({"visibility-invalid",
                          text("{} names {}, which is not one GPU here, so the list ends there. "
                               "Correct it, or choose GPUs with --devices.",
                               variable, in_quotes(entry))});
    }
    break;
  }
  return visible;
}

void set_ordinals(std::vector<Device>& devices, const std::vector<RuntimeGpu>& visible) {
  for (Device& device : devices) device.visible = false;
  int ordinal = 0;
  for (const RuntimeGpu& gpu : visible) {
    devices[gpu.device].visible = true;
    devices[gpu.device].ordinals.push_back(ordinal++);
  }
}

}  // namespace joulemark::detail::inline devices_folder
