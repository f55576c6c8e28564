#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "format/stack_file.h"
#include "stacks/tool.h"

namespace joulemark::detail::inline stacks_folder {

/// Samples compiled programs with perf: running threads at a steady rate, and where the kernel
/// allows it, each thread as it begins to wait. It follows all threads and processes that those
/// start.
class NativeSampler {
 public:
  /// perf then takes orders on its input, and confirms them among its messages.
  static constexpr const char* awaitable = "--control fd:0,2";

  /// `target` is perf's option for a process or a thread. If it `sees_waits`, each wait costs a
  /// sample. `wanted` is asked, on another thread, whether a process's samples are to be kept.
  /// `writer` must outlive it. Throws SystemError.
  NativeSampler(const Path& program, const std::string& target, bool sees_waits,
                StackWriter& writer, std::function<bool(int)> wanted);
  ~NativeSampler();
  NativeSampler(const NativeSampler&) = delete;
  NativeSampler& operator=(const NativeSampler&) = delete;

  /// Waits, for a bounded time, until it would see a new process. Its `target` must have
  /// `awaitable` in it. False if it has given up.
  bool await_start();
  /// Whether perf has ended by itself, as it does with its process.
  bool has_ended() { return recorder_->await_end(); }
  /// Returns once all samples are written, with what perf said if there were none.
  std::string finish();

 private:
  File orders_;  ///< perf's standard input.
  std::unique_ptr<Tool> recorder_;
  std::unique_ptr<Tool> unwinder_;
  std::future<std::size_t> samples_;
};

}  // namespace joulemark::detail::inline stacks_folder
