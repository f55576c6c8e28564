#include "optimize/curve_model.h"

#include "optimize/belief.h"

namespace joulemark::detail::inline optimize_folder {
namespace {

/// Zero until a limit comes within about a tenth of the free draw, whose peaks it then cuts.
double pressure_of(Watts limit, Watts draw) {
  return std::log1p(std::max(draw / limit - 0.9, 0.0));
}

/// Of two logarithms: a free level, a slope, and a bend that wanders (a cubic spline's prior).
double curve_covariance(double first, double second) {
  constexpr double slope = 0.1;
  constexpr double bend = 0.5;
  const auto [low, high] = std::minmax(first, second);
  return 1 + slope * slope * low * high + bend * bend * low * low * (3 * high - low) / 6;
}

/// A GPU that draws little is waiting for the host, whose speed scatters far more than its own.
double scatter_of(double load) { return 0.005 + 0.05 * std::pow(std::max(1 - load, 0.0), 2); }

}  // namespace

std::vector<Forecast> forecast(const std::vector<Watts>& limits,
                               const std::vector<optimize::Measurement>& measurements,
                               Watts max_watts) {
  const optimize::Measurement& free = measurements.front();
  const Watts total = free.joules / free.seconds;
  const double gpus =
      std::max(std::round(max_watts / free.limit), std::ceil(total / free.limit / 1.2));
  const Watts draw = total * (1 / gpus);

  std::vector<double> pressures;
  std::vector<double> usual_times;
  std::vector<double> usual_powers;
  for (const Watts limit : limits) {
    const double pressure = pressures.emplace_back(pressure_of(limit, draw));
    usual_times.push_back(0.15 * pressure + 0.3 * pressure * pressure);
    // A soft minimum of the draw and the limit.
    usual_powers.push_back(-std::log1p(std::pow(draw / limit, 6)) / 6);
  }
  const auto covariance = [&](std::size_t first, std::size_t second) {
    return curve_covariance(pressures[first], pressures[second]);
  };
  Belief times(usual_times, covariance);
  Belief powers(usual_powers, covariance);
  const double noise = std::pow(scatter_of(draw / free.limit), 2);
  for (const auto& [limit, joules, length] : measurements) {
    const std::size_t index = std::ranges::find(limits, limit) - limits.begin();
    times.observe(index, std::log(length / free.seconds), noise);
    powers.observe(index, std::log(joules / length / total), noise);
  }

  std::vector<Forecast> forecasts;
  for (std::size_t index = 0; index < limits.size(); ++index) {
    const Seconds length = free.seconds * std::exp(times.mean(index));
    forecasts.push_back({{limits[index], total * std::exp(powers.mean(index)) * length, length},
                         std::sqrt(times.variance(index) + noise)});
  }
  return forecasts;
}

}  // namespace joulemark::detail::inline optimize_folder
