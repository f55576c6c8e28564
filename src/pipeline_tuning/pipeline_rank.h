#pragma once

#include "pipeline_tuning/pipeline_gpu.h"
#include "pipeline_tuning/pipeline_report.h"
#include "pipeline_tuning/shared_plans.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

struct PipelineOptions {
  int wait_steps = 2;
  int probed_clocks = 8;
  int replica = 0;

  /// Throws UsageError.
  void check() const;
};

/// One rank's part in tuning a pipeline's clocks.
///
/// Ranks learn their orders of operations, profile them, and then run as the Governor says. They
/// talk only at the end of a round, which is as many steps as last a second, and all draw the same
/// conclusions from the same messages. They leave that talk at about the same moment, so times that
/// count from it can be compared across hosts.
class PipelineRank {
 public:
  PipelineRank(const PipelineOptions& options, const TuningHost& host);

  void begin_step();
  void begin(Instruction instruction, int stage) const { gpu_.driver->begin(instruction, stage); }
  void end();
  /// All ranks call it together. Throws the same Error on all.
  void end_step();
  /// The step has failed on this rank.
  void leave_step() const { gpu_.driver->leave_step(); }
  /// Something that is no step runs within this round.
  void disturb() { disturbed_ = true; }
  /// All ranks hear of these at the end of the round. `replica` is as in the options;
  /// an unknown one throws UsageError.
  void tell(double slowdown, std::optional<int> replica);
  void fail(const Error& error) { failure_ = error; }

  /// Throws Error.
  void release() const { gpu_.driver->setter().release(); }
  [[nodiscard]] PipelineReport report() const;
  [[nodiscard]] std::optional<double> overrun() const {
    return governor_ ? governor_->overrun() : std::nullopt;
  }

 private:
  /// Its energy is read a round later, so that nobody waits for a sensor.
  struct Round {
    std::shared_ptr<WindowRecord> window;
    std::optional<Governor::State> state;
    int turn = 0;
    StepTotals steps;
  };

  void end_round();
  Json round_message();
  [[nodiscard]] Json step_message(const TimedStep& step) const;
  [[nodiscard]] std::vector<WholeStep> whole_steps(
      const std::vector<nlohmann::json>& messages) const;
  bool had_pause(const std::vector<nlohmann::json>& messages, const std::vector<WholeStep>& steps);
  [[nodiscard]] std::size_t replica_named(int name) const;
  void book_last_round(const std::vector<nlohmann::json>& messages);
  void hear_news(const std::vector<nlohmann::json>& messages);
  void learn_order();
  void probe(const std::vector<WholeStep>& steps);
  void start_governor();
  void govern(const std::vector<WholeStep>& steps, bool paused);

  PipelineOptions options_;
  Gather gather_;
  Clock& clock_;
  PipelineGpu gpu_;
  std::optional<Error> failure_;

  std::vector<Operation> order_;
  std::unique_ptr<Placement> placement_;
  std::unique_ptr<ClockProbing> probing_;
  MeasuredProfile measured_;
  std::unique_ptr<Governor> governor_;
  std::unique_ptr<SharedPlans> plans_;
  int obeyed_turn_ = -1;
  nlohmann::json plan_;
  int plan_count_ = 0;
  Json news_;
  Straggler straggler_;

  std::size_t round_length_;
  std::vector<TimedStep> steps_;
  Nanos round_start_{};
  int odd_rounds_ = 0;  ///< In a row, in which no step had the known order on all ranks.
  bool disturbed_ = false;
  std::shared_ptr<WindowRecord> window_;
  Round last_round_;
  PauseWatch pauses_;
  Savings savings_;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
