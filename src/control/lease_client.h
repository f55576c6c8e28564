#pragma once

#include <mutex>

#include "control/tuning_host.h"
#include "devices/control.h"
#include "optimize/ladder.h"
#include "wire/link.h"

namespace joulemark::detail::inline control_folder {

/// The client's side of the lease of some GPUs, from joulemarkd or else from a guardian. However
/// this process ends, their settings go back. Any thread may call it. Its functions throw Error.
class LeaseClient {
 public:
  /// In watts, or MHz.
  struct Grant {
    /// The limit that was there, which is always allowed; or the highest clock that was watched.
    int found = 0;
    int least = 0;
    int most = 0;
  };

  /// Takes the leases.
  LeaseClient(std::vector<std::shared_ptr<GpuControl>> gpus, Knob knob, const TuningHost& host);

  /// One for each GPU.
  [[nodiscard]] std::vector<Grant> grants() const;
  /// Notes the clocks that the GPUs have now. Call it while they work, before any is set.
  void watch_clocks();

  /// Gives each GPU the nearest setting that it is granted, and none above what it `found`.
  void set(int amount);
  /// Has them run as they did before, and keeps the leases.
  void lift() { set(lifted); }
  /// False if a setting has changed since, as when a daemon restarts or this process was stopped.
  [[nodiscard]] bool stands();
  /// Returns once the settings are back.
  void release();

 private:
  static constexpr int lifted = std::numeric_limits<int>::max();

  void hang_up();
  void take_from(Link link);
  Grant take(std::size_t gpu);
  [[nodiscard]] std::optional<int> amount_for(std::size_t gpu) const;
  nlohmann::json ask(Request::Verb verb, std::size_t gpu, int amount = 0);
  nlohmann::json insist(Request::Verb verb, std::size_t gpu, int amount = 0);
  void replace_lost_guardian();

  std::vector<std::shared_ptr<GpuControl>> gpus_;
  Knob knob_;
  std::function<File()> start_guardian_;
  mutable std::mutex mutex_;  ///< Guards the rest.
  std::optional<Link> link_;
  bool from_daemon_ = false;
  bool lost_guardian_ = false;
  std::vector<Grant> grants_;
  std::vector<std::vector<int>> clocks_;
  int amount_ = lifted;
  std::unique_ptr<Routine> watching_guardian_;
};

}  // namespace joulemark::detail::inline control_folder
