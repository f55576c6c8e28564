#include "pipeline_tuning/placement.h"

#include <map>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

int lowest_stage(const Role& role) {
  return std::ranges::min(role.order, {}, &Operation::stage).stage;
}

}  // namespace

Placement::Placement(const std::vector<Role>& roles) {
  std::map<int, const Role*> by_stage;
  std::map<int, std::set<int>> by_replica;
  std::size_t operations = 0;
  for (const Role& role : roles) {
    const int stage = lowest_stage(role);
    const auto [first, is_new] = by_stage.try_emplace(stage, &role);
    if (first->second->order != role.order)
      throw Error(text("the ranks of stage {} run different operations", stage),
                  "Give every replica the same schedule");
    operations += is_new ? role.order.size() : 0;
    by_replica[role.replica].insert(stage);
    stages = std::max(stages, std::ranges::max(role.order, {}, &Operation::stage).stage + 1);
  }
  if (operations > most_operations)
    throw Error(text("a step has over {} operations", most_operations), "Use fewer microbatches");
  for (const auto& entry : by_stage) schedule.push_back(entry.second->order);
  for (const auto& [name, ranks_of_replica] : by_replica) {
    if (ranks_of_replica.size() != schedule.size())
      throw Error(text("replica {} lacks some stages", name),
                  "Give all ranks of a pipeline the same `replica`");
    replica_names.push_back(name);
  }
  for (const Role& role : roles) {
    gpu_of_rank.push_back(std::distance(by_stage.begin(), by_stage.find(lowest_stage(role))));
    replica_of_rank.push_back(std::ranges::lower_bound(replica_names, role.replica) -
                              replica_names.begin());
  }
  std::ignore = OperationGraph(schedule, stages);
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
