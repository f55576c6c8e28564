#pragma once

#include <array>
#include <vector>

#include "base/time.h"

namespace joulemark::detail::inline pipeline_folder {

enum class Instruction : std::uint8_t { forward, backward };

inline const char* name_of(Instruction instruction) {
  return instruction == Instruction::forward ? "forward" : "backward";
}

/// What one operation takes at one clock.
struct ClockPoint {
  int megahertz = 0;
  Nanos time{};
  Joules joules;
};

/// By stage, and then by instruction. Each has at least one point.
using PipelineProfile = std::vector<std::array<std::vector<ClockPoint>, 2>>;

inline constexpr int most_stages = 1024;

struct Operation {
  int stage = 0;
  Instruction instruction = Instruction::forward;
  int microbatch = 0;

  /// Numbers the stages' forwards and backwards, in the order of a profile.
  [[nodiscard]] int part() const { return 2 * stage + static_cast<int>(instruction); }
  bool operator==(const Operation&) const = default;
};

/// For each GPU, its operations in order.
using Schedule = std::vector<std::vector<Operation>>;

inline constexpr int most_operations = 32768;

/// These throw UsageError. With several `chunks`, stage s is on GPU s modulo stages / chunks.
Schedule one_forward_one_backward(int stages, int microbatches);
Schedule gpipe(int stages, int microbatches);
Schedule interleaved(int stages, int microbatches, int chunks);

/// The operations of a schedule, each after all that it waits for.
struct OperationGraph {
  struct Node {
    Operation operation;
    int gpu = 0;
    std::vector<int> after;  ///< Indices of nodes.
  };

  /// Throws Error unless the schedule has each operation once, and can run.
  OperationGraph(const Schedule& schedule, int stages);

  /// Each one's earliest start, if they take these times.
  [[nodiscard]] std::vector<Nanos> starts(const std::vector<Nanos>& times) const;
  [[nodiscard]] Nanos length(const std::vector<Nanos>& times) const;

  std::vector<Node> nodes;
  int gpus = 0;
};

}  // namespace joulemark::detail::inline pipeline_folder
