#pragma once

#include <future>
#include <list>
#include <memory>
#include <string>

#include "format/stack_file.h"
#include "stacks/tool.h"

namespace joulemark::detail::inline stacks_folder {

/// Samples one Python process with py-spy, which reads its memory and never stops it.
///
/// py-spy tells its samples only when it ends, and its rate is fixed. So one follows another: a
/// crash loses little, and the rate can follow what a sample costs, which grows with the depth of
/// the stacks.
class PythonSampler {
 public:
  /// py-spy tells when each sample of `all` threads was taken, but not which of them were running.
  /// Of the `running` ones, it tells only how often it saw each stack.
  enum class Threads : std::uint8_t { all, running };

  /// `writer` must outlive it. `budget` is the part of a CPU that sampling may take.
  PythonSampler(Path program, int process, Threads threads, double budget, StackWriter& writer);

  /// Call it often. Throws SystemError.
  void upkeep(double budget);
  /// The process has ended, or is to be sampled no more.
  void stop();
  /// After `stop`, waits at most that long for all samples to be written. Returns whether they are.
  bool finish(Nanos patience);

  /// What py-spy said, if it has given up.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  struct Round {
    File output;
    int rate = 0;
    Nanos begun{};
    std::unique_ptr<Tool> tool;
    bool interrupted = false;
    std::future<void> written;
  };

  void begin_round(int rate);
  void collect();

  Path program_;
  int process_;
  Threads threads_;
  StackWriter& writer_;
  double budget_;  ///< Of the present round.
  Nanos begun_ = now();
  std::list<Round> rounds_;  ///< The last is the present one.
  bool stopped_ = false;
  int failures_ = 0;
  std::string failure_;
};

}  // namespace joulemark::detail::inline stacks_folder
