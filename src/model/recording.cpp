#include "model/recording.h"

#include <algorithm>

namespace joulemark::detail::inline model_folder {

const Channel* Header::channel(std::size_t device, Quantity quantity) const {
  for (const Channel& candidate : channels) {
    if (candidate.device == device && candidate.quantity == quantity) return &candidate;
  }
  return nullptr;
}

Nanos end_of(const Run& run) {
  struct EndFinder final : Sink {
    void samples(std::span<const Sample> /*batch*/) override {}
    void end(const Ending& ending) override { time = ending.time; }
    Nanos time{};
  } finder;
  run.read_events(finder);
  return finder.time;
}

Nanos busy_time_interval(Nanos interval) {
  return std::clamp<Nanos>(5 * interval, 200ms, std::max<Nanos>(interval, 1s));
}

}  // namespace joulemark::detail::inline model_folder
