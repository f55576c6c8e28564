#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/text.h"
#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_folder {
namespace {

using OperationKey = std::tuple<int, Instruction, int>;

OperationKey key_of(const Operation& operation) {
  return {operation.stage, operation.instruction, operation.microbatch};
}

std::string describe(const Operation& operation) {
  return text("the {} of microbatch {} at stage {}", name_of(operation.instruction),
              operation.microbatch, operation.stage);
}

/// The one whose result it takes.
std::optional<Operation> input_of(const Operation& operation, int stages) {
  if (operation.instruction == Instruction::forward)
    return operation.stage == 0
               ? std::nullopt
               : std::optional(
                     Operation{operation.stage - 1, operation.instruction, operation.microbatch});
  return operation.stage + 1 < stages
             ? Operation{operation.stage + 1, operation.instruction, operation.microbatch}
             : Operation{operation.stage, Instruction::forward, operation.microbatch};
}

/// Each operation, with -1 for its place.
std::map<OperationKey, int> listed_once(const Schedule& schedule, int stages) {
  const char* const remedy = "List each forward and backward once, for each stage of the profile";
  std::map<OperationKey, int> places;
  int last_microbatch = 0;
  for (const std::vector<Operation>& order : schedule) {
    for (const Operation& operation : order) {
      if (operation.stage >= stages)
        throw Error(text("the profile has no stage {}", operation.stage), remedy);
      if (!places.try_emplace(key_of(operation), -1).second)
        throw Error(text("the order has {} twice", describe(operation)), remedy);
      last_microbatch = std::max(last_microbatch, operation.microbatch);
    }
  }
  for (int microbatch = 0; microbatch <= last_microbatch; ++microbatch) {
    for (int part = 0; part < 2 * stages; ++part) {
      const Operation operation{part / 2, static_cast<Instruction>(part % 2), microbatch};
      if (!places.contains(key_of(operation)))
        throw Error(text("the order lacks {}", describe(operation)), remedy);
    }
  }
  return places;
}

}  // namespace

OperationGraph::OperationGraph(const Schedule& schedule, int stages)
    : gpus(static_cast<int>(schedule.size())) {
  std::map<OperationKey, int> places = listed_once(schedule, stages);
  std::vector<std::size_t> done(gpus);
  std::map<OperationKey, int> waiting;  // Each result has one taker.
  std::vector<int> ready;
  for (int gpu = 0; gpu < gpus; ++gpu) ready.push_back(gpu);
  while (!ready.empty()) {
    const int gpu = ready.back();
    ready.pop_back();
    for (std::size_t& next = done[gpu]; next < schedule[gpu].size(); ++next) {
      Node node{schedule[gpu][next], gpu};
      if (const auto input = input_of(node.operation, stages);
          input && node.after.emplace_back(places[key_of(*input)]) < 0) {
        waiting[key_of(*input)] = gpu;
        break;
      }
      if (next > 0) node.after.push_back(places[key_of(schedule[gpu][next - 1])]);
      places[key_of(node.operation)] = static_cast<int>(nodes.size());
      if (const auto taker = waiting.extract(key_of(node.operation)))
        ready.push_back(taker.mapped());
      nodes.push_back(std::move(node));
    }
  }
  if (waiting.empty()) return;
  const int stuck = waiting.begin()->second;
  throw Error(text("in this order, {} would wait for ever", describe(schedule[stuck][done[stuck]])),
              "Put each operation after those that it needs");
}

std::vector<Nanos> OperationGraph::starts(const std::vector<Nanos>& times) const {
  std::vector<Nanos> starts(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (const int earlier : nodes[node].after)
      starts[node] = std::max(starts[node], starts[earlier] + times[earlier]);
  }
  return starts;
}

Nanos OperationGraph::length(const std::vector<Nanos>& times) const {
  const std::vector<Nanos> begun = starts(times);
  Nanos end{};
  for (std::size_t node = 0; node < nodes.size(); ++node)
    end = std::max(end, begun[node] + times[node]);
  return end;
}

}  // namespace joulemark::detail::inline pipeline_folder
