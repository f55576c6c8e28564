#pragma once

#include "control/tuning_host.h"
#include "meter/session.h"
#include "pipeline_tuning/probes.h"
#include "pipeline_tuning/step_driver.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

struct MeasuredProfile {
  PipelineProfile profile;
  Watts blocking;  ///< The mean of the GPUs.
};

/// Measures one rank's operations at one clock after another, and then its waiting.
class ClockProbing {
 public:
  /// `session` must outlive it. Each probe lasts for at least `length`.
  ClockProbing(Session& session, Clock& clock, const std::vector<int>& clocks, Seconds length);

  [[nodiscard]] int megahertz() const { return probes_[current_].megahertz; }
  [[nodiscard]] bool done() const { return current_ == probes_.size(); }

  void add(const TimedOperation& operation);
  /// Ends the step, which counts only if it is `whole`.
  void end_step(bool whole);
  /// Takes the time of steps that were whole on all ranks, and may go on to the next clock.
  void advance(Nanos time);

  /// All ranks call it together, once they are done. They take turns to wait for each other, for
  /// twice a probe's length. Throws Error.
  MeasuredProfile finish(const Gather& gather, std::size_t rank, int stages,
                         const std::vector<int>& clocks);

 private:
  struct Step {
    std::shared_ptr<WindowRecord> window;
    std::vector<std::pair<int, std::shared_ptr<WindowRecord>>> operations;  ///< With their parts.
  };
  struct Probe {
    int megahertz = 0;
    std::vector<Step> steps;
  };

  std::shared_ptr<WindowRecord> wait_for_others(const Gather& gather, std::size_t rank);
  Joules joules_of(const std::shared_ptr<WindowRecord>& window);
  ClockProbe seen_in(const Probe& probe);

  Session& session_;
  Clock& clock_;
  Nanos length_;
  std::vector<Probe> probes_;
  std::size_t current_ = 0;
  Nanos probed_{};
  Step step_;
};

}  // namespace joulemark::detail::inline pipeline_tuning_folder
