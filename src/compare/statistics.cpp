#include "compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace joulemark::detail::inline compare_folder {
namespace {

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

std::optional<Spread> spread_of(std::span<const double> values) {
  if (values.empty()) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  Spread spread{.count = values.size(),
                .mean = std::reduce(values.begin(), values.end()) / count,
                .low = std::ranges::min(values),
                .high = std::ranges::max(values)};
  double squares = 0;
  for (const double value : values) squares += std::pow(value - spread.mean, 2);
  if (values.size() > 1) spread.deviation = std::sqrt(squares / (count - 1));
  return spread;
}

double student_bound(double confidence, double degrees_of_freedom) {
  // With t = sqrt(n) tan(a), the density of the angle is cos(a)^(n-1): smooth, on a finite range.
  const double root = std::sqrt(degrees_of_freedom);
  std::vector<double> area(2001);
  const double step = std::min(std::numbers::pi / 2, 10 / root) / 2000;
  for (std::size_t i = 1; i < area.size(); ++i) {
    area[i] = area[i - 1] +
              std::pow(std::cos((static_cast<double>(i) - 0.5) * step), degrees_of_freedom - 1);
  }
  const double wanted = confidence * area.back();
  const auto above = std::ranges::lower_bound(area, wanted);
  const double steps =
      static_cast<double>(above - area.begin()) - (*above - wanted) / (*above - *(above - 1));
  return root * std::tan(steps * step);
}

std::optional<RelativeChange> change_between(const Spread& from, const Spread& to,
                                             double confidence) {
  if (from.mean <= 0 || to.mean <= 0) return std::nullopt;
  const double ratio = to.mean / from.mean;
  RelativeChange change{ratio - 1};
  if (!from.deviation && !to.deviation) return change;
  double variance = 0;
  double unsteadiness = 0;
  for (const Spread* side : {&from, &to}) {
    const Spread& known = side->deviation ? *side : from.deviation ? from : to;
    const double part =
        std::pow(known.deviation.value_or(0) / known.mean, 2) / static_cast<double>(side->count);
    variance += part;
    unsteadiness += part * part / static_cast<double>(known.count - 1);
  }
  const bool both = from.deviation && to.deviation && unsteadiness > 0;
  const double freedom = both ? variance * variance / unsteadiness
                              : static_cast<double>(std::max(from.count, to.count) - 1);
  const double reach =
      std::min(student_bound(confidence, std::max(freedom, 1.0)) * std::sqrt(variance), 20.0);
  change.interval = {ratio * std::exp(-reach) - 1, ratio * std::exp(reach) - 1};
  return change;
}

std::vector<std::size_t> outliers_in(std::span<const double> values) {
  if (values.size() < 5) return {};
  const double median = median_of({values.begin(), values.end()});
  std::vector<double> distances;
  for (const double value : values) distances.push_back(std::abs(value - median));
  // Six deviations, because a few values tell their deviation only roughly.
  const double limit = std::max(6 * 1.4826 * median_of(distances), 0.05 * std::abs(median));
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (distances[i] > limit) positions.push_back(i);
  }
  return positions;
}

std::optional<double> trend_in(std::span<const double> values) {
  const auto spread = spread_of(values);
  if (!spread || values.size() < 4) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  double moment = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    moment += (static_cast<double>(i) - (count - 1) / 2) * (values[i] - spread->mean);
  const double leverage = count * (count * count - 1) / 12;
  const double slope = moment / leverage;
  const double rest =
      std::max(std::pow(spread->deviation.value_or(0), 2) * (count - 1) - slope * moment, 0.0);
  const double error = std::sqrt(rest / (count - 2) / leverage);
  if (std::abs(slope) <= student_bound(0.99, count - 2) * error) return std::nullopt;
  return slope * (count - 1);
}

}  // namespace joulemark::detail::inline compare_folder
