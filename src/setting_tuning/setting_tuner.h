#pragma once

#include "base/process.h"
#include "base/watchdog.h"
#include "control/step_meter.h"
#include "setting_tuning/curve_cache.h"
#include "setting_tuning/probe_pacer.h"
#include "setting_tuning/tuned_gpus.h"
#include "setting_tuning/tuning_report.h"

namespace joulemark::detail::inline setting_tuning_folder {

struct TuningOptions {
  Knob knob = Knob::limit;
  optimize::Selector selector;
  bool exhaustive = false;
  Pacing pacing;
  int limit_step = 25;
  int clock_step = 30;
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

/// The loop that a tuner follows.
struct TunedLoop {
  /// Without these, the tuner measures the GPUs itself.
  StepMeter::Source windows;
  std::function<void()> synchronize = [] {};
  /// When the event that is being told of took place. By default, now.
  std::function<Nanos()> time;
};

/// Tunes the power limit or the clock of a loop's GPUs. Whatever goes wrong with them ends the
/// tuning with a warning, and leaves the loop running. All ranks make one together, and take
/// equally many steps.
class SettingTuner {
 public:
  SettingTuner(TuningOptions options, TuningHost host, TunedLoop loop = {});
  ~SettingTuner();
  SettingTuner(const SettingTuner&) = delete;
  SettingTuner& operator=(const SettingTuner&) = delete;

  [[nodiscard]] bool active() const { return active_; }
  /// A step begins, which ends the one before.
  void step();
  /// Of the present step, in any unit that stays the same.
  void add_work(double amount);
  /// What follows, until the next step, is no part of any.
  void pause();
  /// The same, but something that was no step has run already.
  void discard();
  /// Restores the settings. Ranks need not call it together.
  void finish();

  [[nodiscard]] TuningReport report() const;

 private:
  void prepare();
  [[nodiscard]] bool has_watched_clocks() const;
  void begin_search();
  void use_cache(LoopRecord& record);
  void write_cache();
  bool end_step();
  void close_window();
  [[nodiscard]] bool lifts_between_steps() const;
  void follow_schedule();
  void glance();
  void decide();
  void begin_schedule();
  void warn(const Warning& warning);
  void give_up(const Error& error);

  TuningOptions options_;
  TuningHost host_;
  TunedLoop loop_;
  OwningProcess process_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<StepMeter> meter_;
  std::unique_ptr<TunedGpus> gpus_;
  std::unique_ptr<ProbePacer> pacer_;
  bool active_ = true;
  std::vector<Warning> warnings_;

  int waits_for_ = 0;      ///< Steps that must have begun before the job's GPUs can be told.
  int waited_ = 0;         ///< Steps before the search,
  Nanos watched_{};        ///< and when the first of them ended.
  int untuned_ = 0;        ///< Steps since it gave up.
  int position_ = 0;       ///< Steps since the schedule began.
  int failures_ = 0;       ///< Schedules in a row that could not be measured.
  Nanos changed_{};        ///< When the setting last was.
  Nanos settled_{};        ///< No window opens before this.
  StepTimer whole_;        ///< Of the schedule's steps,
  StepTimer open_;         ///< of those in the open window,
  TimedTotals kept_;       ///< and of those in the windows that were kept.
  bool recalled_ = false;  ///< The search goes by a cached curve.
  bool stored_ = false;    ///< The cache has had this search's choice.
  bool paused_ = true;
  Nanos begun_{};    ///< The latest step,
  Nanos resumed_{};  ///< and the first since a pause.
  Watchdog lift_watchdog_{*host_.clock, [this] { gpus_->set(std::nullopt); }};
};

}  // namespace joulemark::detail::inline setting_tuning_folder
