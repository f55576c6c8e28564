#include "pipeline_tuning/step_driver.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

std::vector<Operation> order_of(const TimedStep& step) {
  std::vector<Operation> order;
  for (const TimedOperation& timed : step) order.push_back(timed.operation);
  return order;
}

void StepDriver::keep_clock(int megahertz) {
  kept_clock_ = megahertz;
  cues_.clear();
}

void StepDriver::follow(std::vector<Operation> order, std::vector<Cue> cues) {
  kept_clock_ = highest_;
  order_ = std::move(order);
  cues_ = cues_for(std::move(cues), highest_, setter_.delay());
}

void StepDriver::begin_step() {
  step_.clear();
  counts_.clear();
  on_cue_ = !cues_.empty();
  setter_.set(on_cue_ ? cues_.front().megahertz : kept_clock_);
  if (kept_clock_ != highest_) setter_.settle();  // A probe must be of its own clock throughout.
}

void StepDriver::begin(Instruction instruction, int stage) {
  Operation operation{stage, instruction};
  operation.microbatch = counts_[operation.part()]++;
  const std::size_t index = step_.size();
  if (on_cue_ && (index == order_.size() || order_[index] != operation)) leave_step();
  const Nanos start = clock_.time();
  step_.push_back({operation, on_cue_ ? cues_[index].megahertz : kept_clock_, start});
  if (!on_cue_) return;
  const Cue& cue = cues_[index];
  setter_.set(cue.megahertz, {{cue.next_megahertz, start + cue.until_next}});
}

const TimedOperation& StepDriver::end() {
  step_.back().end = clock_.time();
  const std::size_t next = step_.size();
  if (on_cue_ && (next == cues_.size() || cues_[next].megahertz != cues_[next - 1].megahertz))
    setter_.set(cues_[next - 1].next_megahertz);  // It may have ended early.
  return step_.back();
}

void StepDriver::leave_step() {
  on_cue_ = false;
  setter_.set(highest_);
}

TimedStep StepDriver::end_step() {
  leave_step();
  return std::exchange(step_, {});
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
