#include <algorithm>
#include <functional>

#include "base/errors.h"
#include "base/text.h"
#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_folder {
namespace {

void check_size(int stages, int microbatches) {
  if (std::int64_t{2} * stages * microbatches <= most_operations) return;
  throw UsageError(text("{} stages and {} microbatches make over {} operations", stages,
                        microbatches, most_operations),
                   "Plan for fewer microbatches");
}

/// So many forwards, then both in turn, and then the rest of the backwards.
std::vector<Operation> in_turns(int count, int ahead,
                                const std::function<Operation(Instruction, int)>& nth) {
  std::vector<Operation> order;
  ahead = std::min(ahead, count);
  for (int turn = 0; turn < count + ahead; ++turn) {
    if (turn < count) order.push_back(nth(Instruction::forward, turn));
    if (turn >= ahead) order.push_back(nth(Instruction::backward, turn - ahead));
  }
  return order;
}

Schedule one_stage_each(int stages, int microbatches, bool all_forwards_first) {
  check_size(stages, microbatches);
  Schedule schedule;
  for (int stage = 0; stage < stages; ++stage) {
    schedule.push_back(in_turns(
        microbatches, all_forwards_first ? microbatches : stages - 1 - stage,
        [&](Instruction instruction, int turn) { return Operation{stage, instruction, turn}; }));
  }
  return schedule;
}

}  // namespace

Schedule one_forward_one_backward(int stages, int microbatches) {
  return one_stage_each(stages, microbatches, false);
}

Schedule gpipe(int stages, int microbatches) { return one_stage_each(stages, microbatches, true); }

// As in Narayanan et al., "Efficient Large-Scale Language Model Training on GPU Clusters".
Schedule interleaved(int stages, int microbatches, int chunks) {
  check_size(stages, microbatches);
  const int gpus = stages / chunks;
  if (gpus * chunks != stages || microbatches % gpus != 0) {
    throw UsageError(text("{} stages in {} chunks, with {} microbatches, cannot be interleaved",
                          stages, chunks, microbatches),
                     "The chunks must divide the stages, and the GPUs the microbatches");
  }
  Schedule schedule;
  for (int gpu = 0; gpu < gpus; ++gpu) {
    const auto nth = [&](Instruction instruction, int turn) {
      const int round = turn / gpus % chunks;
      const int chunk = instruction == Instruction::forward ? round : chunks - 1 - round;
      return Operation{chunk * gpus + gpu, instruction, turn / stages * gpus + turn % gpus};
    };
    schedule.push_back(
        in_turns(microbatches * chunks, 2 * (gpus - 1 - gpu) + (chunks - 1) * gpus, nth));
  }
  return schedule;
}

}  // namespace joulemark::detail::inline pipeline_folder
