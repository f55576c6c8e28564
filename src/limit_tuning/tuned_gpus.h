#pragma once

#include "control/lease_client.h"
#include "control/tuning_host.h"
#include "limit_tuning/limit_policy.h"

namespace joulemark::detail::inline limit_tuning_folder {

/// The GPUs of all of a job's ranks, as one. The first rank that has a GPU holds and measures it.
///
/// All ranks call the constructor and `combine` together. Those throw the same Error on every rank
/// once any has failed, so that none is left waiting.
class TunedGpus {
 public:
  explicit TunedGpus(const TuningHost& host);

  /// From the limit that was there, downwards.
  [[nodiscard]] std::vector<Watts> limits(int step) const;
  [[nodiscard]] Watts max_watts() const;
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

  /// A failure shows at the next `combine`.
  void set_limit(Watts limit);
  /// The energy of all, in the time of the slowest. It has no steps if any rank's has none, or if a
  /// limit did not stand.
  StepTotals combine(const StepTotals& here);
  /// Throws Error.
  void release();

 private:
  Gather gather_;
  std::optional<LeaseClient> lease_;
  std::vector<LeaseClient::Grant> grants_;  ///< Of all ranks.
  std::vector<Device> held_;
  std::string description_;
  Seconds shortest_probe_{};
  bool leads_ = false;
  std::optional<Watts> limit_;
  std::optional<Error> failure_;
};

}  // namespace joulemark::detail::inline limit_tuning_folder
