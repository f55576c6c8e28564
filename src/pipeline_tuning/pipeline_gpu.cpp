#include "pipeline_tuning/pipeline_gpu.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "control/tunable.h"
#include "pipeline_tuning/probes.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

PipelineGpu::PipelineGpu(const TuningHost& host) {
  const char* const name_one = "Name each rank's own, as in devices=f'cuda:{local_rank}'";
  Device gpu;
  const std::vector<int> processes = ranks_here(host.gather);
  const auto ranks = from_all_ranks(host.gather, [&] {
    const std::vector<Device> gpus = tunable(host, processes);
    if (gpus.size() > 1) throw Error(text("a rank has {} GPUs", gpus.size()), name_one);
    gpu = gpus.front();
    clocks = gpu.control->clocks();
    return Json{
        {"key", job_wide_key(gpu)}, {"clocks", clocks}, {"probe", probe_length_for(gpu).count()}};
  });
  std::set<std::string> keys;
  for (const auto& other : ranks) {
    if (other.at("key") == job_wide_key(gpu)) rank = keys.size();
    if (!keys.insert(other.at("key").get<std::string>()).second)
      throw Error("two ranks have the same GPU", name_one);
    if (other.at("clocks") != ranks.front().at("clocks"))
      throw Error("the GPUs have different clocks", "Use GPUs of one model");
    probe_length = std::max(probe_length, Seconds(other.at("probe").get<double>()));
  }
  description = text("{} x {}", ranks.size(), gpu.info.name);

  from_all_ranks(host.gather, [&] {
    lease = std::make_unique<LeaseClient>(std::vector{gpu.control}, Knob::clock, host);
    driver = std::make_unique<StepDriver>(*lease, *host.clock);
    session = std::make_unique<Session>(Selection{.devices = {gpu}}, Settings{},
                                        Session::Options{.has_windows = true, .clock = host.clock});
    return Json(0);
  });
}

void PipelineGpu::watch_clock() const {
  try {
    lease->watch_clocks();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `choose_clocks` tries once more.
  }
}

void PipelineGpu::choose_clocks(const Gather& gather) {
  int highest = 0;
  int lowest = 0;
  for (const auto& grant : from_all_ranks(gather, [&] {
         lease->watch_clocks();
         const auto [found, least, most] = lease->grants().front();
         if (most < found)
           throw Error(text("no clocks are granted up to this GPU's highest, {} MHz", found),
                       "An administrator can allow them with --clocks");
         lease->set(found);  // Only trying shows a permission.
         return Json{found, least};
       })) {
    highest = std::max(highest, grant.at(0).get<int>());
    lowest = std::max(lowest, grant.at(1).get<int>());
  }
  std::erase_if(clocks, [&](int megahertz) { return megahertz > highest || megahertz < lowest; });
  if (clocks.size() < 2)
    throw Error("no clock below the highest is allowed",
                "An administrator can widen joulemarkd's --clocks");
  clocks = clocks_to_plan(clocks);
  driver->set_highest(clocks.front());
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
