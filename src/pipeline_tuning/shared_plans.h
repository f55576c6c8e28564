#pragma once

#include <future>

#include "base/json.h"
#include "pipeline_tuning/clock_probing.h"
#include "pipeline_tuning/governor.h"
#include "pipeline_tuning/placement.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// The making of the replicas' plans. The first rank with each request plans for all that have it.
/// That can take many seconds, so it has a thread of its own, which nobody ever waits for.
class SharedPlans {
 public:
  /// What a rank gets.
  struct RankPlan {
    nlohmann::json plan;  ///< As `joulemark plan` gives it, without the frontier; or null.
    std::vector<Cue> cues;
  };

  /// `requests` are by replica.
  SharedPlans(const Placement& placement, std::size_t rank, const MeasuredProfile& measured,
              const std::vector<std::optional<PlanRequest>>& requests);

  /// All ranks call it together. Nothing unless all plans are ready. Throws Error.
  std::optional<RankPlan> collect(const Gather& gather);

 private:
  std::size_t gpu_;
  int highest_;
  std::optional<std::size_t> planner_;  ///< A rank.
  bool waits_for_others_ = false;
  std::shared_future<Json> own_;
  Nanos patience_ = 250ms;  ///< Most plans are done by then, so the first call waits for it.
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
