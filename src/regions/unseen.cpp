#include "regions/unseen.h"

#include <complex>
#include <numbers>

#include "base/quantile.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// How many times stronger than usual such a load is likely to be. A GPU that is busy for half of
/// the time must be switching on and off between the updates.
double restlessness(std::span<const Update> updates) {
  double sum = 0;
  for (const Update& update : updates)
    sum += update.busy ? 8 * *update.busy * (1 - *update.busy) : 0;
  return 1 + sum / std::max(static_cast<double>(updates.size()), 1.0);
}

/// The standard deviation of the gradual change in some updates, without noise and without jumps.
double wander(std::span<const Update> updates, double jump) {
  constexpr std::size_t width = 6;
  double level = 0;
  double count = 0;
  double sum = 0;
  double squares = 0;
  const auto jumps = [&](const Update& a, const Update& b) {
    return std::abs(b.watts - a.watts) >= jump;
  };
  for (std::size_t first = 0; first + width <= updates.size(); ++first) {
    const auto near = updates.subspan(first, width);
    if (std::ranges::adjacent_find(near, jumps) == near.end())
      level += (near.back().watts - near.front().watts) / (width - 1);
    count += 1;
    sum += level;
    squares += level * level;
  }
  return count > 0 ? std::sqrt(std::max(squares - sum * sum / count, 0.0) / count) : 0;
}

/// The size of a pattern that repeats every two to four updates.
double cycle_swing(std::span<const Update> updates) {
  if (updates.size() < 10) return 0;
  const auto change_over = [&](std::size_t lag) {
    std::vector<double> changes;
    for (std::size_t i = lag; i < updates.size(); ++i)
      changes.push_back(std::abs(updates[i].watts - updates[i - lag].watts));
    return quantile(changes, 0.7);
  };
  return std::max(change_over(1) - 2 * std::min({change_over(2), change_over(3), change_over(4)}),
                  0.0);
}

}  // namespace

Uncertainty unseen_load(const Series& series, std::span<const Interval> intervals, double watts,
                        double blind) {
  const double period = seconds(series.period);
  const double pace = 2 * std::numbers::pi / period;
  const double strength =
      watts *
      restlessness(series.between({intervals.front().start, intervals.back().end + period}));
  Uncertainty error;
  std::complex<double> cut;  // Of a wave with the sensor's period, by all edges together.
  double lasting = 0;        // Shorter intervals show such a load, as their marks go with it.
  for (const Interval& interval : intervals) {
    cut += std::polar(1.0, pace * interval.end) - std::polar(1.0, pace * interval.start);
    error.variance += 2 * std::pow(0.1 * strength * std::min(interval.length(), period / 4), 2);
    if (interval.length() > period) lasting += interval.length();
    if (blind < 0.01 || interval.length() < 3 * period) continue;
    // A load that nearly keeps step makes the readings wander. One that takes a few steps makes
    // them cycle, and its unseen part may swing far more.
    const auto around = series.between({interval.start - 5 * period, interval.end + 5 * period});
    const double sign =
        std::hypot(wander(around, 0.15 * series.mean_watts),
                   std::min(4 * cycle_swing(series.between(interval)), 0.3 * watts));
    error.variance += std::pow(blind * sign * interval.length(), 2);
  }
  // Few loads stay in step for longer than this many seconds.
  constexpr double in_step = 15;
  error.variance += std::pow(0.045 * strength * blind, 2) * lasting * std::min(lasting, in_step);
  error.bias =
      std::hypot(0.12 * strength * std::abs(cut) / pace, blind_error * watts * blind * lasting);
  return error;
}

}  // namespace joulemark::detail::inline regions_folder
