#include "pipeline/plan_output.h"

#include "base/json.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_folder {

Json plan_json(const PipelinePlan& plan) {
  Json frontier = Json::array();
  for (const auto& [time, joules] : plan.frontier)
    frontier.push_back({{"seconds", seconds(time)}, {"joules", joules.value}});
  Json operations = Json::array();
  for (const PlannedOperation& planned : plan.operations) {
    operations.push_back({{"stage", planned.operation.stage},
                          {"instruction", name_of(planned.operation.instruction)},
                          {"microbatch", planned.operation.microbatch},
                          {"frequency", planned.megahertz},
                          {"gpu", planned.gpu},
                          {"start_seconds", seconds(planned.start)},
                          {"seconds", seconds(planned.time)}});
  }
  return {
      {"frontier", frontier},
      {"highest_clocks",
       {{"seconds", seconds(plan.full_clocks_time)}, {"joules", plan.full_clocks_joules.value}}},
      {"plan",
       {{"seconds", seconds(plan.time)},
        {"joules", plan.joules.value},
        {"deadline_seconds", seconds(plan.deadline)},
        {"least_joules", plan.bound.value},
        {"operations", operations}}}};
}

std::string plan_text(const PipelinePlan& plan, const Style& style) {
  const auto precise = [](Nanos time) { return number_text(seconds(time)) + " s"; };
  const Table totals{
      {{"", "time", "energy"},
       {"highest clocks", precise(plan.full_clocks_time), style.energy(plan.full_clocks_joules)},
       {"this plan", precise(plan.time), style.energy(plan.joules)}},
      "lrr"};
  const std::string saving = text(
      "The plan saves {:.1f}% of each iteration's energy, and no plan could save over {:.1f}%. "
      "Deadlines can go down to {}; "
      "the least energy is at {}. All of this is predicted from the profile.",
      100 * (1 - plan.joules / plan.full_clocks_joules),
      100 * (1 - plan.bound / plan.full_clocks_joules), precise(plan.frontier.front().time),
      precise(plan.frontier.back().time));
  return text(
      "{}\n\n{}\n  {}\n",
      style.bold(text("joulemark: {} operations on {} GPU{}, within {}", plan.operations.size(),
                      plan.gpus, plan.gpus == 1 ? "" : "s", precise(plan.deadline))),
      table_text(totals), wrapped(saving, "  "));
}

}  // namespace joulemark::detail::inline pipeline_folder
