#include "pipeline_tuning/shared_plans.h"

#include "base/thread.h"
#include "pipeline/plan_output.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

SharedPlans::SharedPlans(const Placement& placement, std::size_t rank,
                         const MeasuredProfile& measured,
                         const std::vector<std::optional<PlanRequest>>& requests)
    : gpu_(placement.gpu_of_rank[rank]),
      highest_(measured.profile.front().front().front().megahertz) {
  const std::optional<PlanRequest>& request = requests[placement.replica_of_rank[rank]];
  if (!request) return;
  waits_for_others_ = request->waits_for_others;
  const auto asks_the_same = [&](std::size_t replica) { return requests[replica] == request; };
  planner_ = std::ranges::find_if(placement.replica_of_rank, asks_the_same) -
             placement.replica_of_rank.begin();
  if (planner_ != rank) return;
  const auto task = std::make_shared<std::packaged_task<Json()>>(
      [profile = scaled(measured.profile, request->scales), schedule = placement.schedule,
       blocking = measured.blocking, deadline = request->deadline] {
        Json plan = plan_json(plan_pipeline(profile, schedule, blocking, deadline));
        plan.erase("frontier");
        return plan;
      });
  own_ = task->get_future();
  background_thread([task] { (*task)(); }).detach();
}

std::optional<SharedPlans::RankPlan> SharedPlans::collect(const Gather& gather) {
  const auto messages = from_all_ranks(gather, [&] {
    if (!own_.valid()) return Json::object();
    return own_.wait_for(std::exchange(patience_, 0ns)) == std::future_status::ready ? own_.get()
                                                                                     : Json();
  });
  if (std::ranges::any_of(messages, &nlohmann::json::is_null)) return std::nullopt;
  RankPlan rank_plan;
  if (!planner_) return rank_plan;
  rank_plan.plan = messages[*planner_];
  Nanos end{};
  for (const auto& planned : rank_plan.plan.at("plan").at("operations")) {
    if (planned.at("gpu") != gpu_) continue;
    const Nanos start = nanos(Seconds(planned.at("start_seconds").get<double>()));
    if (!rank_plan.cues.empty()) rank_plan.cues.back().wait = start - end;
    rank_plan.cues.push_back(
        {planned.at("frequency"), nanos(Seconds(planned.at("seconds").get<double>()))});
    end = start + rank_plan.cues.back().time;
  }
  // A stage's last backward may wait for the straggler's gradients. What follows that is then on
  // the straggler's own path.
  if (waits_for_others_) rank_plan.cues.back().megahertz = highest_;
  return rank_plan;
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
