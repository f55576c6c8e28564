#include "analysis/job_gpus.h"

#include <algorithm>

#include "analysis/share_account.h"
#include "base/text.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

struct Evidence {
  bool is_gpu = false;
  bool named = false;
  bool used = false;
};

std::vector<Evidence> evidence_in(const Analysis& analysis) {
  std::vector<Evidence> all(analysis.report.devices.size());
  for (const RunPlacement& placement : analysis.placements) {
    const Header& header = placement.run->header();
    for (std::size_t device = 0; device < placement.devices.size(); ++device) {
      const Contribution& part = placement.devices[device];
      Evidence& evidence = all[part.index];
      evidence.is_gpu = kind_of(header.devices[device].id) == "gpu";
      // Without shares, nothing says what the job is.
      evidence.named = evidence.named || !header.devices[device].if_used || header.scopes.empty();
      evidence.used = evidence.used || part.job_joules > Joules{};
    }
  }
  return all;
}

}  // namespace

void leave_out_unused_gpus(Analysis& analysis, const std::set<std::string>& known_unused) {
  const std::vector<Evidence> evidence = evidence_in(analysis);
  std::vector<DeviceReport*> unnamed;
  bool any_used = false;
  for (std::size_t index = 0; index < evidence.size(); ++index) {
    DeviceReport& gpu = analysis.report.devices[index];
    if (!evidence[index].is_gpu || !gpu.in_total) continue;
    if (evidence[index].used || is_attributed(gpu)) gpu.used = evidence[index].used;
    any_used = any_used || evidence[index].used;
    if (!evidence[index].named) unnamed.push_back(&gpu);
  }

  std::vector<std::string> doubtful;
  std::string reason = "the job used no GPU";
  for (DeviceReport* gpu : unnamed) {
    if (gpu->used.value_or(false)) continue;
    if ((any_used && gpu->used.has_value()) || known_unused.contains(gpu->id)) {
      gpu->used = gpu->in_total = false;
      continue;
    }
    doubtful.push_back(gpu->id);
    if (!gpu->used.has_value())
      reason = "it is not known who used them: " + (gpu->share ? gpu->share->reason : gpu->error);
  }
  if (doubtful.empty() || unnamed.size() < 2) return;
  const bool all = doubtful.size() == unnamed.size();
  analysis.report.warnings.push_back(
      {gpus_assumed,
       text("The total includes {}, because {}. To count only some, name them with --devices.",
            all ? text("all {} visible GPUs", doubtful.size()) : listed(doubtful, 8), reason)});
}

}  // namespace joulemark::detail::inline analysis_folder
