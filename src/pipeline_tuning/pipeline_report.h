#pragma once

#include "base/json.h"
#include "pipeline/pipeline.h"
#include "pipeline_tuning/savings.h"
#include "report/style.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// What tuning a pipeline's clocks has found.
struct PipelineReport {
  enum class State : std::uint8_t { off, profiling, highest_clocks, planned };

  std::string gpus;
  State state = State::off;
  PipelineProfile profile;  ///< Empty until it is whole.
  Watts blocking;
  nlohmann::json plan;  ///< That of this rank's replica, or null.
  int plans = 0;
  double slowdown = 1;  ///< Of a straggler that it was told of.
  Savings savings;
  std::vector<Warning> warnings;
};

Json pipeline_json(const PipelineReport& report);
/// Without the warnings. Empty if tuning never began.
std::string pipeline_text(const PipelineReport& report, const Style& style);

}  // namespace joulemark::detail::inline pipeline_tuning_folder
