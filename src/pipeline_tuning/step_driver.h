#pragma once

#include <map>

#include "control/clock_setter.h"
#include "pipeline_tuning/cues.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

struct TimedOperation {
  Operation operation;
  int megahertz = 0;  ///< That it was meant to run at.
  Nanos start{};
  Nanos end{};
};

using TimedStep = std::vector<TimedOperation>;

std::vector<Operation> order_of(const TimedStep& step);

/// Times one rank's operations, and has its GPU's clock follow them. Between steps, and from the
/// first operation that is not the expected one, the clock is the highest.
class StepDriver {
 public:
  /// The lease must outlive it.
  StepDriver(LeaseClient& lease, Clock& clock) : clock_(clock), setter_(lease, clock) {}

  /// Until this is called, it leaves the clock alone.
  void set_highest(int megahertz) { kept_clock_ = highest_ = megahertz; }

  /// These two are for the steps to come. `cues` are for `order`, and have a clock and their times.
  void keep_clock(int megahertz);
  void follow(std::vector<Operation> order, std::vector<Cue> cues);

  void begin_step();
  /// A stage's microbatches are numbered as they come.
  void begin(Instruction instruction, int stage);
  const TimedOperation& end();
  /// Gives up the rest of the step.
  void leave_step();
  TimedStep end_step();

  [[nodiscard]] ClockSetter& setter() { return setter_; }

 private:
  const Clock& clock_;
  int highest_ = 0;
  ClockSetter setter_;
  int kept_clock_ = 0;
  std::vector<Operation> order_;
  std::vector<Cue> cues_;

  TimedStep step_;
  std::map<int, int> counts_;  ///< By Operation::part.
  bool on_cue_ = false;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
