#include "pipeline_tuning/shared_plans.h"

#include "base/thread.h"
#include "pipeline/plan.h"

namespace joulemark::detail {

SharedPlans::SharedPlans(const Layout& layout, std::size_t rank, const MeasuredProfile& measured,
                         const std::vector<std::optional<PlanRequest>>& requests)
    : gpu_(layout.gpu_of_rank[rank]), highest_(measured.profile.front().front().front().megahertz) {
  const std::optional<PlanRequest>& request = requests[layout.replica_of_rank[rank]];
  if (!request) return;
  waits_for_others_ = request->waits_for_others;
  const auto asks_the_same = [&](std::size_t replica) { return requests[replica] == request; };
  planner_ =
      std::ranges::find_if(layout.replica_of_rank, asks_the_same) - layout.replica_of_rank.begin();
  if (planner_ != rank) return;
  const auto task = std::make_shared<std::packaged_task<Json()>>(
      [profile = scaled(measured.profile, request->scales), schedule = layout.schedule,
       blocking = measured.blocking, deadline = request->deadline] {
        Json plan = plan_json(plan_pipeline(profile, schedule, blocking, deadline));
        plan.erase("frontier");
        return plan;
      });
  own_ = task->get_future();
  background_thread([task] { (*task)(); }).detach();
}

std::optional<SharedPlans::Share> SharedPlans::collect(const Gather& gather) {
  const auto messages = from_all_ranks(gather, [&] {
    if (!own_.valid()) return Json::object();
    return own_.wait_for(std::exchange(patience_, 0ns)) == std::future_status::ready ? own_.get()
                                                                                     : Json();
  });
  if (std::ranges::any_of(messages, &nlohmann::json::is_null)) return std::nullopt;
  Share share;
  if (!planner_) return share;
  share.plan = messages[*planner_];
  Nanos end{};
  for (const auto& own : share.plan.at("plan").at("operations")) {
    if (own.at("gpu") != gpu_) continue;
    const Nanos start = nanos(Seconds(own.at("start_seconds").get<double>()));
    if (!share.cues.empty()) share.cues.back().wait = start - end;
    share.cues.push_back({own.at("frequency"), nanos(Seconds(own.at("seconds").get<double>()))});
    end = start + share.cues.back().time;
  }
  // A stage's last backward may wait for the straggler's gradients. What follows that is then on
  // the straggler's own path.
  if (waits_for_others_) share.cues.back().megahertz = highest_;
  return share;
}

}  // namespace joulemark::detail
