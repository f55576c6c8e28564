#include "devices/counter_sum.h"

#include <cmath>
#include <thread>

namespace joulemark::detail::inline devices_folder {
namespace {

class DieSum {
 public:
  DieSum(std::vector<Sensor> dies, bool may_mirror)
      : range_(std::llround(dies.front().channel.range)), first_(std::move(dies.front().read)) {
    for (Sensor& die : std::span(dies).subspan(1)) {
      others_.push_back({.read = std::move(die.read), .mirror = may_mirror});
    }
  }

  Reading read() {
    for (Die& die : others_) die.mirror = die.mirror && follows_first(die);
    Reading sum = first_();
    for (Die& die : others_) {
      if (!sum.ok()) break;
      const Reading reading = die.read();
      if (!reading.ok()) return reading;
      if (!die.origin) die.origin = reading.value;
      if (!die.mirror) sum.value += reading.value - *die.origin;
    }
    // Modulo their common range, a sum of wrapping counters is again a wrapping counter.
    if (range_ > 0) sum.value = (sum.value % range_ + range_) % range_;
    return sum;
  }

 private:
  struct Die {
    Read read;
    bool mirror;
    std::optional<std::int64_t> origin;
  };

  /// A copy of a counter lies between two readings of it. Retries get past a wrap.
  [[nodiscard]] bool follows_first(const Die& die) const {
    for (int attempt = 0; attempt < 4; ++attempt) {
      if (attempt > 0) std::this_thread::sleep_for(1ms);
      const Reading before = first_();
      const Reading between = die.read();
      const Reading after = first_();
      if (!before.ok() || !between.ok() || !after.ok()) return true;
      if (before.value <= between.value && between.value <= after.value) return true;
    }
    return false;
  }

  std::int64_t range_;
  Read first_;
  std::vector<Die> others_;
};

}  // namespace

Sensor sum_of_dies(std::vector<Sensor> dies, bool may_mirror) {
  if (dies.size() == 1) return std::move(dies.front());
  const Channel channel = dies.front().channel;
  const auto sum = std::make_shared<DieSum>(std::move(dies), may_mirror);
  return {channel, [sum] { return sum->read(); }};
}

}  // namespace joulemark::detail::inline devices_folder
