#pragma once

#include <memory>

#include "record/poller.h"

namespace joulemark::detail::inline record_folder {

/// Runs pollers on background threads, and queues what they read.
///
/// Waking a thread costs more than reading most sensors, so all devices start on one thread. One
/// that proves slow moves to a thread of its own, for as long as it is. If one hangs, the others
/// move on without it. Any thread may call any function.
class Sampler {
 public:
  Sampler(std::vector<Poller> pollers, Clock& clock);
  /// Stops the threads. One that hangs inside a driver is left behind.
  ~Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  /// Asks for readings, and waits at most `patience` for them. Returns whether they came.
  bool request(const Demand& demand, Nanos patience);
  /// Call it regularly. If a device hangs, the others move on without it.
  void look_for_hangs();
  /// Takes what was read since the last call.
  Batch take();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace joulemark::detail::inline record_folder
