#pragma once

#include "control/tuning_host.h"
#include "meter/session.h"
#include "pipeline_tuning/step_driver.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// A rank's GPU, held and measured. All ranks make one together. Throws the same Error on all.
struct PipelineGpu {
  explicit PipelineGpu(const TuningHost& host);

  /// Call it while the GPU works, until the clocks are chosen. It does not throw.
  void watch_clock() const;
  /// Leaves out those above what the GPUs have reached. All ranks call it together.
  void choose_clocks(const Gather& gather);

  std::size_t rank = 0;
  std::string description;  ///< Of all ranks' GPUs.
  std::vector<int> clocks;  ///< That plans may use, highest first.
  Seconds probe_length{};
  std::unique_ptr<LeaseClient> lease;
  std::unique_ptr<Session> session;
  std::unique_ptr<StepDriver> driver;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
