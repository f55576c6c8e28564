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
  const auto ranks = from_all_ranks(host.gather, [&] {
    const std::vector<Device> gpus = tunable(host.find());
    if (gpus.size() > 1) throw Error(text("a rank has {} GPUs", gpus.size()), name_one);
    gpu = gpus.front();
    clocks = clocks_to_plan(gpu.control->clocks());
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

  const auto grants = from_all_ranks(host.gather, [&] {
    LeaseClient lease({gpu.control}, LeaseClient::Setting::clock, host.start_guardian);
    const int least = lease.grants().front().least;
    driver = std::make_unique<StepDriver>(std::move(lease), *host.clock);
    session = std::make_unique<Session>(Selection{.devices = {gpu}}, Settings{},
                                        Session::Options{.has_windows = true, .clock = host.clock});
    return Json(least);
  });
  for (const int least : grants)
    std::erase_if(clocks, [&](int megahertz) { return megahertz < least; });
  if (clocks.size() < 2)
    throw Error("no clock below the highest is allowed",
                "An administrator can widen joulemarkd's --clocks");
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
