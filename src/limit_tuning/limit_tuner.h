#pragma once

#include "base/watchdog.h"
#include "limit_tuning/limit_cache.h"
#include "limit_tuning/limit_report.h"
#include "limit_tuning/tuned_gpus.h"

namespace joulemark::detail {

struct TuningOptions {
  optimize::Selector selector;
  bool exhaustive = false;
  Pacing pacing;
  int limit_step = 25;
  Path cache;
  std::string workload;
  std::vector<std::string> guardian;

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

/// What tuning needs from the loop that it runs in.
struct TuningLoop {
  /// Begins a window on the devices with these ids, of which there may be none.
  std::function<void(const std::vector<std::string>&)> open;
  /// Ends it, and keeps it or not.
  std::function<void(bool)> close;
  /// The sum of the windows that were kept since the last call. Nothing if they have a gap.
  std::function<std::optional<std::pair<Joules, Seconds>>()> collect;
  Gather gather;
  /// Every rank gets those that end the tuning, and only the first rank the others.
  std::function<void(const Warning&)> warn;
};

/// Tunes the power limit of a loop's GPUs. Whatever goes wrong with them ends the tuning with a
/// warning, and leaves the loop running. All ranks make one together, and take equally many steps.
class LimitTuner {
 public:
  /// `find` gives this rank's devices.
  LimitTuner(TuningOptions options, TuningLoop loop,
             const std::function<std::vector<Device>()>& find);

  /// Of the GPUs that this rank will measure.
  [[nodiscard]] std::vector<std::string> own_ids() const;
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
  void close_window(bool keep);
  void warn(const Warning& warning);
  void give_up(const Error& error);

  TuningOptions options_;
  TuningLoop loop_;
  std::optional<TunedGpus> gpus_;
  std::optional<LimitPolicy> policy_;
  bool active_ = false;
  std::vector<Warning> warnings_;

  int position_ = 0;    ///< Steps since the order was given.
  int open_steps_ = 0;  ///< In the window that is open, if one is.
  int kept_steps_ = 0;
  int failures_ = 0;  ///< Orders in a row that could not be measured.
  Nanos settled_{};   ///< No window opens before this.
  /// Lifts a probe's limit when steps stop coming, because it may be far too slow for what follows.
  Watchdog stall_watchdog_{[this] {
    if (gpus_) gpus_->set_limit(gpus_->max_watts());
  }};
};

}  // namespace joulemark::detail
