#include "bench/settling.h"

#include <deque>

#include "base/text.h"

namespace joulemark::detail {
namespace {

constexpr Gauge::Source by_readings = &Gauge::Level::Device::read;
constexpr Nanos settling_step = 100ms;
/// Power must be at rest over this many steps.
constexpr std::size_t steps_at_rest = 3;
constexpr double memory_leeway = 64 * 0x1p20;

Watts leeway_at(Watts power) { return std::max(power * 0.05, Watts{3}); }

Rest rest_between(const Gauge::Level& from, const Gauge::Level& to) {
  return {.counted = Gauge::between(from, to, &Gauge::Level::Device::counted),
          .read = Gauge::between(from, to, by_readings),
          .gpu_memory = to.gpu_memory,
          .measured = to.measured,
          .busy = std::min(from.gpu_utilization, to.gpu_utilization) >= 10};
}

std::string obstacle_to(const Rest& rest, const Gauge::Level& from, const Gauge::Level& to) {
  const auto watts = Gauge::between(from, to, by_readings);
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

GaugedSession::GaugedSession(const SignalGate& gate, Selection selection, const Settings& settings,
                             std::vector<std::string> command)
    : gate_(gate),
      session(
          std::move(selection), settings, std::make_shared<Storage>(settings), std::move(command),
          {.sink_for = [this](const Header& header) -> Sink& { return gauge_.follow(header); }}) {}

Gauge::Level GaugedSession::after(Nanos wait) {
  if (!gate_.sleep(wait)) throw Interrupted();
  session.read_now();
  return gauge_.level();
}

Rest glance_at_rest(GaugedSession& session) {
  const Gauge::Level from = session.after(2 * settling_step);
  return rest_between(from, from.measured ? session.after(800ms) : from);
}

Rest measure_rest(GaugedSession& session, Nanos patience) {
  const Nanos deadline = now() + patience;
  Gauge::Level first = session.after(2 * settling_step);
  Gauge::Level second = session.after(1s);
  while (true) {
    const Gauge::Level third = session.after(1s);
    const Watts earlier = Gauge::between(first, second, by_readings).value_or(Watts{});
    const Watts later = Gauge::between(second, third, by_readings).value_or(Watts{});
    const bool steady = std::abs((later - earlier).value) <= leeway_at(later).value / 2;
    if (steady || now() >= deadline) {
      Rest rest = rest_between(second, session.after(2s));
      rest.steady = steady;
      return rest;
    }
    first = std::exchange(second, third);
  }
}

Settling settle(GaugedSession& session, const Rest& rest, Nanos patience,
                const std::function<void(Nanos)>& waiting) {
  std::deque<Gauge::Level> levels{session.after(0ns)};
  const Nanos start = levels.front().time;
  while (true) {
    const Gauge::Level level = levels.emplace_back(session.after(settling_step));
    if (levels.size() <= steps_at_rest) continue;
    const std::string obstacle = obstacle_to(rest, levels.front(), level);
    if (obstacle.empty())
      return {levels.front().time - start, level, "",
              Gauge::between(levels.front(), level, by_readings)};
    if (level.time - start >= patience) return {level.time - start, level, obstacle};
    waiting(level.time - start);
    levels.pop_front();
  }
}

}  // namespace joulemark::detail
