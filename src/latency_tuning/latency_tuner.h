#pragma once

#include <memory>
#include <mutex>

#include "base/json_fwd.h"
#include "latency_tuning/latency_policy.h"
#include "setting_tuning/tuned_gpus.h"

namespace joulemark::detail::inline latency_tuning_folder {

/// Holds the GPUs at the clock that a LatencyPolicy asks for. Its calls never wait for a GPU, and
/// any thread may make them. After a failure it warns once, and puts the clocks back.
class LatencyTuner {
 public:
  /// Takes the leases. Throws Error.
  LatencyTuner(const LatencyTargets& targets, TuningHost host);
  ~LatencyTuner() { finish(); }
  LatencyTuner(const LatencyTuner&) = delete;
  LatencyTuner& operator=(const LatencyTuner&) = delete;

  /// As in LatencyPolicy, at the present time.
  void begin(std::uint64_t key, bool streams, double size);
  void token(std::uint64_t key);
  void end(std::uint64_t key, std::optional<std::int64_t> tokens);

  /// Returns once the clocks are back.
  void finish();
  [[nodiscard]] Json report() const;
  [[nodiscard]] std::string report_text() const;

 private:
  Nanos work();
  void follow_policy();
  void release();

  TuningHost host_;
  std::unique_ptr<TunedGpus> gpus_;  ///< These three belong to the routine. Null once released.
  Nanos watched_{};
  Nanos checked_{};

  mutable std::mutex mutex_;  ///< Guards the rest.
  LatencyPolicy policy_;
  std::vector<double> clocks_;
  std::size_t rung_ = 0;
  Nanos last_turn_;
  Seconds busy_{};
  double clock_sum_ = 0;  ///< Over that time.
  std::uint64_t changes_ = 0;
  std::unique_ptr<Routine> working_;
};

}  // namespace joulemark::detail::inline latency_tuning_folder
