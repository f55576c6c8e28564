#include "bench/settling.h"

#include <deque>

#include "base/text.h"

namespace joulemark::detail::inline bench_folder {
namespace {

constexpr auto by_readings = &Level::Device::read;
constexpr Nanos settling_step = 100ms;
/// Power must be at rest over this many steps.
constexpr std::size_t steps_at_rest = 3;
constexpr double memory_leeway = 64 * 0x1p20;

Watts leeway_at(Watts power) { return std::max(power * 0.05, Watts{3}); }

Rest rest_between(const Level& from, const Level& to) {
  return {.counted = to.watts_since(from.tally, &Level::Device::counted),
          .read = to.watts_since(from.tally, by_readings),
          .gpu_memory = to.gpu_memory,
          .measured = to.measured,
          .busy = std::min(from.gpu_utilization, to.gpu_utilization) >= 10,
          .from = from.tally,
          .to = to.tally};
}

std::string obstacle_to(const Rest& rest, const Level& from, const Level& to) {
  const auto watts = to.watts_since(from.tally, by_readings);
  // A sensor that has stopped answering is no reason to wait; the run's own report tells of it.
  if (watts && rest.read && *watts > *rest.read + leeway_at(*rest.read)) {
    return text("power was {} against {} at rest", power_text(watts), power_text(rest.read));
  }
  if (to.gpu_memory > rest.gpu_memory + memory_leeway) {
    return text("GPU memory was {} against {} at rest", bytes_text(to.gpu_memory),
                bytes_text(rest.gpu_memory));
  }
  return "";
}

}  // namespace

Rest Rest::without(const Header& header, const std::set<std::string>& left_out) const {
  return rest_between(level_of(header, {}, from, left_out), level_of(header, {}, to, left_out));
}

Rest glance_at_rest(const Gauge& gauge) {
  const Level from = gauge.after(2 * settling_step);
  return rest_between(from, from.measured ? gauge.after(800ms) : from);
}

Rest measure_rest(const Gauge& gauge, Nanos patience) {
  const Nanos deadline = gauge.clock.time() + patience;
  Level first = gauge.after(2 * settling_step);
  Level second = gauge.after(1s);
  while (true) {
    const Level third = gauge.after(1s);
    const Watts earlier = second.watts_since(first.tally, by_readings).value_or(Watts{});
    const Watts later = third.watts_since(second.tally, by_readings).value_or(Watts{});
    const bool steady = std::abs((later - earlier).value) <= leeway_at(later).value / 2;
    if (steady || gauge.clock.time() >= deadline) {
      Rest rest = rest_between(second, gauge.after(2s));
      rest.steady = steady;
      return rest;
    }
    first = std::exchange(second, third);
  }
}

Settling settle(const Gauge& gauge, const Rest& rest, Nanos patience,
                const std::function<void(Nanos)>& waiting) {
  std::deque<Level> levels{gauge.after(0ns)};
  const Nanos start = levels.front().time;
  while (true) {
    const Level level = levels.emplace_back(gauge.after(settling_step));
    if (levels.size() <= steps_at_rest) continue;
    const std::string obstacle = obstacle_to(rest, levels.front(), level);
    if (obstacle.empty())
      return {levels.front().time - start, level, "",
              level.watts_since(levels.front().tally, by_readings)};
    if (level.time - start >= patience) return {level.time - start, level, obstacle};
    waiting(level.time - start);
    levels.pop_front();
  }
}

}  // namespace joulemark::detail::inline bench_folder
