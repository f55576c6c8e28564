#pragma once

#include "base/process.h"
#include "base/watchdog.h"
#include "control/step_meter.h"
#include "limit_tuning/limit_cache.h"
#include "limit_tuning/limit_report.h"
#include "limit_tuning/tuned_gpus.h"

namespace joulemark::detail::inline limit_tuning_folder {

struct TuningOptions {
  optimize::Selector selector;
  bool exhaustive = false;
  Pacing pacing;
  int limit_step = 25;
  Path cache;
  std::string workload;

  struct Count {
    const char* name = nullptr;
    int* value = nullptr;
    int least = 0;
    int most = 1'000'000;
  };
  std::vector<Count> counts();
  /// Throws UsageError.
  void check();
};

/// Tunes the power limit of a loop's GPUs. Whatever goes wrong with them ends the tuning with a
/// warning, and leaves the loop running. All ranks make one together, and take equally many steps.
class LimitTuner {
 public:
  /// Without `windows`, it measures the GPUs itself. `synchronize` is for StepMeter.
  LimitTuner(
      TuningOptions options, TuningHost host, StepMeter::Source windows = {},
      std::function<void()> synchronize = [] {});
  ~LimitTuner();
  LimitTuner(const LimitTuner&) = delete;
  LimitTuner& operator=(const LimitTuner&) = delete;

  [[nodiscard]] bool active() const { return active_; }

  /// A step begins, which ends the one before. Returns whether it has just changed the limit.
  bool step();
  /// What follows, until the next step, is no part of any.
  void pause();
  /// The same, but something that was no step has run already.
  void discard();
  /// Restores the limits. Ranks need not call it together.
  void finish();

  [[nodiscard]] TuningReport report() const;

 private:
  void use_cache(const TunedGpus& gpus, LimitPolicy& policy);
  void write_cache(const TunedGpus& gpus, const LimitPolicy& policy);
  void decide(TunedGpus& gpus, LimitPolicy& policy);
  void warn(const Warning& warning);
  void give_up(const Error& error);

  TuningOptions options_;
  TuningHost host_;
  OwningProcess process_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<StepMeter> meter_;
  std::optional<TunedGpus> gpus_;
  std::optional<LimitPolicy> policy_;
  bool active_ = false;
  std::vector<Warning> warnings_;

  int position_ = 0;  ///< Steps since the schedule began.
  int failures_ = 0;  ///< Schedules in a row that could not be measured.
  Nanos settled_{};   ///< No window opens before this.
  /// Lifts a probe's limit when steps stop coming, because it may be far too slow for what follows.
  Watchdog stall_watchdog_{*host_.clock, [this] {
                             if (gpus_) gpus_->set_limit(gpus_->max_watts());
                           }};
};

}  // namespace joulemark::detail::inline limit_tuning_folder
