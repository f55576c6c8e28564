#include "analysis/status.h"

#include <algorithm>

namespace joulemark::detail::inline analysis_folder {

std::optional<double> Statistic::mean() const {
  return time.count() > 0 ? std::optional(integral / time.count()) : latest;
}

void Statistic::merge(const Statistic& later) {
  if (later.latest) latest = later.latest;
  peak = std::max(peak, later.peak);
  integral += later.integral;
  time += later.time;
}

void Status::add(const Channel& channel, const Sample& sample) {
  const bool cumulative = channel.quantity == Quantity::busy_time;
  const auto index =
      static_cast<std::size_t>(cumulative ? Quantity::utilization : channel.quantity);
  Statistic& statistic = statistics_.at(index);
  std::optional<Sample>& previous = previous_.at(index);
  if (sample.outcome != Outcome::ok) {
    statistic.latest.reset();
    previous.reset();
    return;
  }
  const Seconds length = previous ? sample.time - previous->time : 0ns;
  double value = static_cast<double>(sample.value) * channel.scale;
  if (channel.quantity == Quantity::throttle) {
    value = (static_cast<std::uint64_t>(sample.value) & throttling_bits) != 0 ? 1 : 0;
  }
  if (cumulative) {
    // The kernel counts in ticks of 10 ms, which say nothing about a shorter stretch.
    if (!previous) previous = sample;
    if (length < 50ms) return;
    const double busy = value - static_cast<double>(previous->value) * channel.scale;
    value = 100 * std::clamp(busy / length.count(), 0.0, 1.0);
  }
  statistic.merge({value, value, value * length.count(), length});
  previous = sample;
}

void Status::merge(const Status& later) {
  for (std::size_t i = 0; i < quantity_count; ++i) statistics_.at(i).merge(later.statistics_.at(i));
}

}  // namespace joulemark::detail::inline analysis_folder
