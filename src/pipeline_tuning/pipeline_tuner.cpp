#include "pipeline_tuning/pipeline_tuner.h"

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

PipelineTuner::PipelineTuner(const PipelineOptions& options, const TuningHost& host)
    : warn_(host.warn) {
  try {
    rank_ = std::make_unique<PipelineRank>(options, host);
  } catch (const Error& error) {
    give_up(error);
  }
}

PipelineTuner::~PipelineTuner() {
  if (process_.inherited()) std::ignore = rank_.release();  // A forked child has no threads to end.
}

void PipelineTuner::begin_step() {
  in_step_ = true;
  in_operation_ = false;
  operations_ = 0;
  if (rank_) rank_->begin_step();
}

void PipelineTuner::begin(Instruction instruction, int stage) {
  if (stage < 0 || stage >= most_stages)
    throw UsageError(text("the stage is {}", stage),
                     text("Number the stages from 0 to at most {}", most_stages - 1));
  if (std::exchange(in_operation_, true))
    throw UsageError("an operation has begun already", "Call end() after each begin()");
  if (in_step() && ++operations_ > most_operations) {
    refuse(Error(text("a step has over {} operations", most_operations),
                 "Send on_step_end() after each step"));
    pause();
    in_operation_ = true;
  }
  if (in_step()) rank_->begin(instruction, stage);
}

void PipelineTuner::end() {
  if (!std::exchange(in_operation_, false))
    throw UsageError("no operation has begun", "Call begin() first");
  if (in_step()) rank_->end();
}

void PipelineTuner::end_step() {
  if (in_operation_) end();
  in_step_ = false;
  if (!rank_) return;
  try {
    rank_->end_step();
  } catch (const Error& error) {
    give_up(error);
    return;
  }
  if (const auto overrun = rank_->overrun(); overrun && warnings_.empty()) {
    warn({"slower-than-planned",
          text("Steps took {:.1f}% longer than planned, so the clocks are back at the highest. "
               "Plans will be tried ever more rarely.",
               100 * (*overrun - 1))});
  }
}

void PipelineTuner::pause() {
  in_step_ = in_operation_ = false;
  if (!rank_) return;
  rank_->leave_step();
  rank_->disturb();
}

void PipelineTuner::set_straggler(double slowdown, std::optional<int> replica) {
  if (rank_) rank_->tell(slowdown, replica);
}

void PipelineTuner::refuse(const Error& error) {
  if (rank_) rank_->fail(error);
}

void PipelineTuner::finish() {
  const std::unique_ptr<PipelineRank> rank = std::move(rank_);
  if (!rank) return;
  last_report_ = rank->report();
  try {
    rank->release();
  } catch (const Error& error) {
    warn({"restore-failed", error.what()});
  }
}

void PipelineTuner::warn(const Warning& warning) { warn_(warnings_.emplace_back(warning)); }

void PipelineTuner::give_up(const Error& error) {
  const bool began = rank_ != nullptr;
  finish();
  last_report_.state = PipelineReport::State::off;
  warn({"not-tuned",
        text("The clocks are {} tuned: {}", began ? "no longer" : "not", error.what())});
}

PipelineReport PipelineTuner::report() const {
  PipelineReport report = rank_ ? rank_->report() : last_report_;
  report.warnings = warnings_;
  return report;
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
