#pragma once

#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// What one rank does in a step.
struct Role {
  int replica = 0;  ///< Any number that names its pipeline among the data-parallel ones.
  std::vector<Operation> order;
};

/// How the ranks of a job make up pipelines, which all run one schedule. Ranks of one replica that
/// have the same stages are tensor-parallel, and count as one GPU of the schedule.
struct Placement {
  /// One for each rank, none without operations. Throws Error unless they make whole pipelines.
  explicit Placement(const std::vector<Role>& roles);

  int stages = 0;
  Schedule schedule;
  std::vector<int> replica_names;
  std::vector<std::size_t> gpu_of_rank;      ///< Indices of `schedule`.
  std::vector<std::size_t> replica_of_rank;  ///< Indices of `replica_names`.
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
