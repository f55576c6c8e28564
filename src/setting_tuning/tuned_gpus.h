#pragma once

#include "control/lease_client.h"
#include "setting_tuning/step_timer.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// The GPUs of all of a job's ranks, as one. The first rank that has a GPU holds and measures it.
///
/// All ranks call the constructor, `ladder` and `combine` together. Those throw the same Error on
/// every rank once any has failed, so that none is left waiting.
class TunedGpus {
 public:
  TunedGpus(const TuningHost& host, Knob knob);

  /// Call it while they work, before `ladder`. A failure shows there.
  void watch_clocks();
  /// From the limit that was there, or the clock that was reached, downwards.
  [[nodiscard]] Ladder ladder(int step) const;
  [[nodiscard]] Watts max_watts() const { return max_watts_; }
  [[nodiscard]] Seconds shortest_probe() const { return shortest_probe_; }
  /// As in "2 x NVIDIA A40".
  [[nodiscard]] const std::string& description() const { return description_; }
  /// Those that this rank holds and measures.
  [[nodiscard]] const std::vector<Device>& held() const { return held_; }
  /// Whether this is the rank that speaks for the job.
  [[nodiscard]] bool leads() const { return leads_; }
  /// What the first rank passes.
  [[nodiscard]] std::string from_first(const std::string& here) const {
    return gather_(here).front();
  }

  /// Without a setting, they run as they did before. A failure shows at the next `combine`.
  void set(std::optional<double> setting);
  /// The energy and work of all, in the time of the slowest. It has no steps if any rank's has
  /// none, or if a setting did not stand.
  TimedTotals combine(const TimedTotals& here);
  /// Throws Error.
  void release();

 private:
  Gather gather_;
  Knob knob_;
  bool named_;
  std::vector<int> processes_;  ///< Of the ranks on this machine.
  std::unique_ptr<LeaseClient> lease_;
  std::vector<Device> held_;
  std::string description_;
  Watts max_watts_;
  int top_clock_ = 0;  ///< The highest that any of them supports.
  Seconds shortest_probe_{};
  bool leads_ = false;
  std::optional<double> setting_;
  bool stale_ = false;  ///< The setting must be made again.
  std::optional<Error> failure_;
};

}  // namespace joulemark::detail::inline setting_tuning_folder
