#pragma once

#include <thread>

#include "base/doorbell.h"
#include "limit_tuning/limit_tuner.h"
#include "limit_tuning/step_follower.h"
#include "meter/session.h"
#include "meter/window_book.h"

namespace joulemark::detail {

/// Tunes the power limit for another process, by the steps that it marks.
class MarkedTuner {
 public:
  /// Takes the leases. `warn` may be called on another thread.
  MarkedTuner(TuningOptions options, const std::vector<Device>& devices, std::string step_name,
              std::function<void(const Warning&)> warn);
  ~MarkedTuner() { finish(); }
  MarkedTuner(const MarkedTuner&) = delete;
  MarkedTuner& operator=(const MarkedTuner&) = delete;

  /// For the session of those devices.
  Session::Follower follower();
  /// The session must run until `finish`.
  void start(Session& session);
  /// Restores the limits.
  void finish();
  [[nodiscard]] TuningReport report() const;

 private:
  TuningLoop loop(std::function<void(const Warning&)> warn);
  void follow();
  bool follows_pause(Nanos begin);
  void take(const StepFollower::Edge& edge);
  std::optional<std::pair<Joules, Seconds>> collect();

  std::string step_name_;
  Session* session_ = nullptr;
  std::unique_ptr<WindowBook> book_;
  std::shared_ptr<WindowRecord> open_;
  std::vector<std::shared_ptr<WindowRecord>> kept_;
  Nanos time_{};   ///< Of the edge that is being acted on.
  Nanos begun_{};  ///< The latest step's edges.
  Nanos ended_{};
  Nanos changed_{};            ///< When the limit last was.
  std::deque<Nanos> periods_;  ///< Of the latest steps.
  LimitTuner tuning_;
  Doorbell stopping_;
  std::thread thread_;
};

}  // namespace joulemark::detail
