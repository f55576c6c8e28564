#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/file.h"
#include "model/stacks.h"

namespace joulemark::detail::inline format_folder {

// A run's sampled stacks, as lines of text that are only ever appended (docs/format.md).

inline constexpr const char* stack_file_name = "stacks";

/// Any thread may call it. It keeps what it is told until `flush`, and never throws for a failed
/// write.
class StackWriter {
 public:
  /// Past this, sampling stops, which bounds the disk and the memory of the analysis.
  static constexpr std::size_t most_bytes = std::size_t{512} << 20U;

  StackWriter();
  void open(const Path& run);

  /// It comes before all else about that process. Told again, it renames one that has not ended.
  void process(int process, int depth, Nanos time, std::string_view name);
  void thread_end(int process, int thread, Nanos time);
  void cpu_time(int process, int thread, const CpuTime& time);
  void join(int process, Nanos start, Nanos end);
  void gpu(int process, std::string_view id);
  void launches_block(int process);
  /// At most 256 at a time.
  void queued(int process, std::string_view gpu, const std::vector<QueuedWork>& all);

  StackId call(StackId caller, const Function& function);
  void stay(int process, int thread, const Stay& stay);
  void running(int process, int thread, const RunningTime& time);

  /// Returns why nothing more can be written, if that is so.
  std::optional<std::string> flush();

 private:
  void add(const std::string& line);

  std::mutex mutex_;
  File file_;
  int failure_ = 0;
  std::size_t written_ = 0;
  std::string pending_;
  CallTree tree_;
};

/// Empty if the run has none. What is damaged is left out, with a warning.
Stacks read_stack_file(const Path& run);

}  // namespace joulemark::detail::inline format_folder
