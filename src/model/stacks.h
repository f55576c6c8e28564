#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/time.h"
#include "joulemark/basics.h"
#include "model/marks.h"

namespace joulemark::detail::inline model_folder {

struct Function {
  std::string name;
  std::string file;  ///< Of a native function, its program or library.
  int line = 0;      ///< Its first; 0 if unknown.

  auto operator<=>(const Function&) const = default;
};

/// A node of a CallTree. 0 is the empty stack.
using StackId = std::uint32_t;

/// Every distinct stack of functions. A stack's number is higher than its caller's.
class CallTree {
 public:
  static constexpr std::uint32_t deepest = 256;

  struct Node {
    StackId caller = 0;
    std::uint32_t function = 0;  ///< Index into `functions`.
    std::uint32_t depth = 0;
  };

  /// Past `deepest`, it is the caller itself.
  StackId call(StackId caller, const Function& function) { return call(caller, id_of(function)); }
  StackId call(StackId caller, std::uint32_t function);
  std::uint32_t id_of(const Function& function);
  /// Adds another tree's stacks, and returns the number that each has here.
  std::vector<StackId> graft(const CallTree& other);

  [[nodiscard]] const Function& innermost(StackId stack) const {
    return functions[nodes[stack].function];
  }

  std::vector<Function> functions;
  std::vector<Node> nodes{1};

 private:
  std::map<Function, std::uint32_t> function_ids_;
  std::unordered_map<std::uint64_t, StackId> stack_ids_;
};

/// A time for which a thread had one stack.
struct Stay {
  Nanos start{};
  Nanos end{};
  StackId stack = 0;
  float blur = 0;  ///< The error of either end, in seconds.
};

/// A thread's CPU time between two readings of it.
struct CpuTime {
  Nanos start{};
  Nanos end{};
  double seconds = 0;
};

/// For how long a sampler saw a thread run with one stack, or be ready to, while it watched.
struct RunningTime {
  Extent watched;
  StackId stack = 0;
  double seconds = 0;
};

struct SampledThread {
  std::vector<Stay> stays;         ///< Those of two samplers may overlap.
  std::vector<CpuTime> cpu_times;  ///< In order, and only where there is some.
  Nanos end = latest_time;
  std::vector<RunningTime> running_times;
};

/// All that a process launched on a GPU's default stream in a short time, and when the GPU ran it.
struct QueuedWork {
  Nanos launched_from{};
  Nanos launched_until{};
  Nanos ran_from{};
  Nanos ran_until{};
};

/// In place of a GPU's id, where a process has a driver open but nothing tells for which GPU.
inline constexpr const char* any_gpu = "*";

struct SampledProcess {
  int id = 0;     ///< Also that of its main thread.
  int depth = 0;  ///< How many of its ancestors are the job's.
  std::string name;
  Nanos start{};
  /// A thread whose id the sampler could not tell has a negative one.
  std::map<int, SampledThread> threads;
  std::vector<Extent> joins;    ///< When its main thread waited for a child to end, in order.
  std::set<std::string> gpus;   ///< The ids of those that it used.
  bool launches_block = false;  ///< Each launch of a CUDA kernel waits for its end.
  /// By the GPU's id. Both the launches and the runs are in order, without overlap, and not empty.
  std::map<std::string, std::vector<QueuedWork>> queued;
};

/// What the threads of one run were doing.
struct Stacks {
  CallTree tree;
  std::vector<SampledProcess> processes;
  /// From a trace: by "cuda:N", the time of each kernel, with the stack that launched it.
  std::map<std::string, std::vector<Stay>> kernels;
  bool has_cpu_times = true;
  std::vector<Warning> warnings;
};

}  // namespace joulemark::detail::inline model_folder
