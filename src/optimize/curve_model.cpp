#include "optimize/curve_model.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

/// A smooth curve over some measure of how hard each rung presses, which starts at zero or above.
struct CurveShape {
  std::vector<double> means;
  double slope = 0;    ///< The deviation of its slope from that of the means,
  double bend = 0;     ///< of how far that wanders (a cubic spline's prior),
  double scatter = 0;  ///< and of each rung from the curve.
};

Belief against_highest(const std::vector<double>& pressures, const CurveShape& shape) {
  Belief belief(shape.means, [&](std::size_t first, std::size_t second) {
    const auto [low, high] = std::minmax(pressures[first], pressures[second]);
    return 1 + shape.slope * shape.slope * low * high +
           shape.bend * shape.bend * low * low * (3 * high - low) / 6 +
           (first == second ? shape.scatter * shape.scatter : 0);
  });
  belief.observe(0, 0, 0);
  return belief;
}

CurveModel usual_for_limits(const std::vector<double>& limits, Watts total, Watts max_watts,
                            double doubt) {
  const double gpus = std::max(std::round(max_watts.value / limits.front()),
                               std::ceil(total.value / limits.front() / 1.2));
  const double draw = total.value / gpus;
  // A GPU that draws little is waiting for the host, whose speed scatters far more than its own.
  const double scatter =
      std::sqrt(doubt) * (0.005 + 0.05 * std::pow(std::max(1 - draw / limits.front(), 0.0), 2));
  CurveShape times{{}, 0.1 * doubt, 0.5 * doubt, scatter};
  CurveShape powers{{}, 0.1 * doubt, 0.5 * doubt, scatter};
  std::vector<double> pressures;
  for (const double limit : limits) {
    // Zero until a limit comes within about a tenth of the draw, whose peaks it then cuts.
    const double pressure = pressures.emplace_back(std::log1p(std::max(draw / limit - 0.9, 0.0)));
    times.means.push_back(0.15 * pressure + 0.3 * pressure * pressure);
    // A soft minimum of the draw and the limit.
    powers.means.push_back(-std::log1p(std::pow(draw / limit, 6)) / 6);
  }
  return {against_highest(pressures, times), against_highest(pressures, powers)};
}

CurveModel usual_for_clocks(const std::vector<double>& clocks) {
  CurveShape times{{}, 0.3, 1, 0.003};
  CurveShape powers{{}, 0.7, 2, 0.005};
  std::vector<double> pressures;
  for (const double clock : clocks) {
    const double part = clock / clocks.front();
    pressures.push_back(-std::log(part));
    times.means.push_back(std::log(0.6 + 0.4 / part));  // Some of it waits for memory.
    powers.means.push_back(std::log(0.4 + 0.6 * part * part * part));  // The voltage falls too.
  }
  return {against_highest(pressures, times), against_highest(pressures, powers)};
}

}  // namespace

CurveModel usual_curve(const Ladder& ladder, Watts draw, Watts max_watts, double doubt) {
  return ladder.knob == Knob::limit ? usual_for_limits(ladder.settings, draw, max_watts, doubt)
                                    : usual_for_clocks(ladder.settings);
}

}  // namespace joulemark::detail::inline optimize_folder
