#include "pipeline_tuning/pipeline_tuning.h"

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {

PipelineTuning::PipelineTuning(const PipelineOptions& options, Gather gather,
                               std::function<void(const Warning&)> warn,
                               const std::function<std::vector<Device>()>& find)
    : warn_(std::move(warn)) {
  try {
    job_ = std::make_unique<PipelineJob>(options, std::move(gather), find);
  } catch (const Error& error) {
    give_up(error);
  }
}

PipelineTuning::~PipelineTuning() {
  if (process_.inherited()) std::ignore = job_.release();  // A forked child has no threads to end.
}

void PipelineTuning::begin_step() {
  in_step_ = true;
  in_operation_ = false;
  operations_ = 0;
  if (job_) job_->begin_step();
}

void PipelineTuning::begin(Instruction instruction, int stage) {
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
  if (in_step()) job_->begin(instruction, stage);
}

void PipelineTuning::end() {
  if (!std::exchange(in_operation_, false))
    throw UsageError("no operation has begun", "Call begin() first");
  if (in_step()) job_->end();
}

void PipelineTuning::end_step() {
  if (in_operation_) end();
  in_step_ = false;
  if (!job_) return;
  try {
    job_->end_step();
  } catch (const Error& error) {
    give_up(error);
    return;
  }
  if (const auto overrun = job_->overrun(); overrun && warnings_.empty()) {
    warn({"slower-than-planned",
          text("Steps took {:.1f}% longer than planned, so the clocks are back at the highest. "
               "Plans will be tried ever more rarely.",
               100 * (*overrun - 1))});
  }
}

void PipelineTuning::pause() {
  in_step_ = in_operation_ = false;
  if (!job_) return;
  job_->leave_step();
  job_->disturb();
}

void PipelineTuning::set_straggler(double slowdown, std::optional<int> replica) {
  if (job_) job_->tell(slowdown, replica);
}

void PipelineTuning::refuse(const Error& error) {
  if (job_) job_->fail(error);
}

void PipelineTuning::finish() {
  const std::unique_ptr<PipelineJob> job = std::move(job_);
  if (!job) return;
  last_report_ = job->report();
  try {
    job->release();
  } catch (const Error& error) {
    warn({"restore-failed", error.what()});
  }
}

void PipelineTuning::warn(const Warning& warning) { warn_(warnings_.emplace_back(warning)); }

void PipelineTuning::give_up(const Error& error) {
  const bool began = job_ != nullptr;
  finish();
  last_report_.state = PipelineReport::State::off;
  warn({"not-tuned",
        text("The clocks are {} tuned: {}", began ? "no longer" : "not", error.what())});
}

PipelineReport PipelineTuning::report() const {
  PipelineReport report = job_ ? job_->report() : last_report_;
  report.warnings = warnings_;
  return report;
}

}  // namespace joulemark::detail
