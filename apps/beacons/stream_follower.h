#pragma once

#include <array>
#include <cstdint>

#include "driver.h"
#include "stacks/beacon_message.h"

namespace joulemark::detail::beacon {

inline constexpr std::int64_t millisecond = 1'000'000;
std::int64_t boot_time();

/// Learns when one GPU runs the work that is launched on its default stream.
///
/// A beacon is an event that is put in the stream, and that the GPU stamps when it gets there. So
/// the work that was launched between two beacons ran between their stamps. An idle stream gets
/// none, because they would keep the GPU awake. Only a full queue makes it wait for the GPU.
class StreamFollower {
 public:
  /// False unless the program has a context on that GPU, because making one takes its memory.
  bool attach(const Driver& driver, int ordinal);
  /// Collects the beacons that were reached, and puts in the next. After any failure of the driver
  /// it does nothing more, since its events may be gone. Returns whether the stream is busy.
  bool tick();

  Message message{};  ///< Work is added while there is room. Its sender empties it.

 private:
  /// Each takes a place in the driver's queue, which holds about a thousand launches.
  static constexpr std::size_t most_pending = 256;

  struct Beacon {
    Driver::Event event = nullptr;
    std::int64_t launched_from = 0;
    std::int64_t put_in = 0;
    std::int64_t reached = 0;  ///< While it is pending, the latest time at which it had not been.
  };

  Beacon& beacon(std::size_t number) { return ring_[number % ring_.size()]; }
  bool succeeded(Driver::Status status);
  /// Any call may have waited long for the driver, so this comes before each use of an event.
  bool has_context();
  bool is_usable();
  void collect();
  void put_in();

  const Driver* driver_ = nullptr;
  int device_ = 0;
  Driver::Context context_ = nullptr;
  unsigned long long context_id_ = 0;
  bool failed_ = false;
  std::array<Beacon, most_pending + 1> ring_{};  ///< With the last one that was reached.
  std::size_t reached_ = 0;                      ///< These two count beacons.
  std::size_t put_ = 0;
  std::int64_t covered_until_ = 0;  ///< What was launched before this has a beacon, or is done.
};

}  // namespace joulemark::detail::beacon
