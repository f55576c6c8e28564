#pragma once

#include <deque>

#include "setting_tuning/setting_tuner.h"
#include "setting_tuning/step_follower.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// Tunes the GPUs of another process, by the steps that it marks.
class MarkedTuner {
 public:
  /// Takes the leases, unless it must first see which GPUs are used. The host's `warn` may be
  /// called on another thread.
  MarkedTuner(TuningOptions options, TuningHost host, std::string step_name);
  ~MarkedTuner();
  MarkedTuner(const MarkedTuner&) = delete;
  MarkedTuner& operator=(const MarkedTuner&) = delete;

  /// The session must have windows, and run until `finish`.
  void start(Session& session);
  /// Restores the settings.
  void finish();
  [[nodiscard]] TuningReport report() const;
  /// If there were GPUs to tune, but the process marked no step.
  [[nodiscard]] std::optional<Warning> lack_of_steps() const;

 private:
  Nanos follow(StepFollower& steps);
  bool follows_pause(Nanos begin);
  void take(const StepFollower::Edge& edge);

  Clock& clock_;
  std::string step_name_;
  StepMeter::Source windows_;
  Nanos time_{};   ///< Of the edge that is being acted on.
  Nanos begun_{};  ///< The latest step's edges.
  Nanos ended_{};
  std::deque<Nanos> periods_;  ///< Of the latest steps.
  SettingTuner tuner_;
  std::unique_ptr<Routine> following_;
};

}  // namespace joulemark::detail::inline setting_tuning_folder
