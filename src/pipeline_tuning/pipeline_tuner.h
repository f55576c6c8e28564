#pragma once

#include "base/process.h"
#include "pipeline_tuning/pipeline_rank.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// Tunes the clocks of a pipeline's GPUs. Whatever goes wrong with them ends the tuning with a
/// warning on every rank, and leaves the training running. All ranks make one together, and take
/// equally many steps.
class PipelineTuner {
 public:
  PipelineTuner(const PipelineOptions& options, const TuningHost& host);
  ~PipelineTuner();
  PipelineTuner(const PipelineTuner&) = delete;
  PipelineTuner& operator=(const PipelineTuner&) = delete;

  /// Whether operations matter now, as they do not outside of a step.
  [[nodiscard]] bool in_step() const { return rank_ && in_step_; }

  void begin_step();
  /// These two throw UsageError unless they take turns.
  void begin(Instruction instruction, int stage);
  void end();
  void end_step();
  /// Something that is no step runs, or the step has failed.
  void pause();
  void set_straggler(double slowdown, std::optional<int> replica);
  /// Ends the tuning on all ranks, at the end of the round.
  void refuse(const Error& error);
  /// Releases the clock. Ranks need not call it together.
  void finish();

  [[nodiscard]] PipelineReport report() const;

 private:
  void warn(const Warning& warning);
  void give_up(const Error& error);

  OwningProcess process_;
  std::function<void(const Warning&)> warn_;
  std::unique_ptr<PipelineRank> rank_;
  PipelineReport last_report_;
  std::vector<Warning> warnings_;
  bool in_step_ = false;
  bool in_operation_ = false;
  int operations_ = 0;  ///< In this step.
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
