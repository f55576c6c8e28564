#pragma once

#include "control/gpu_windows.h"
#include "control/job_ranks.h"
#include "pipeline_tuning/step_driver.h"

namespace joulemark::detail {

/// A rank's GPU, held and measured. All ranks make one together. Throws the same Error on all.
struct PipelineGpu {
  PipelineGpu(const std::function<std::vector<Device>()>& find, const Gather& gather,
              const std::vector<std::string>& guardian);

  std::size_t rank = 0;
  std::string description;  ///< Of all ranks' GPUs.
  std::vector<int> clocks;  ///< That plans may use, highest first.
  Seconds probe_length{};
  std::unique_ptr<GpuWindows> windows;
  std::unique_ptr<StepDriver> driver;
};

}  // namespace joulemark::detail
