#include "optimize/belief.h"

namespace joulemark::detail::inline optimize_folder {

Belief::Belief(std::vector<double> means, const Covariance& covariance) : means_(std::move(means)) {
  for (std::size_t row = 0; row < size(); ++row) {
    for (std::size_t column = 0; column < size(); ++column)
      covariances_.push_back(covariance(row, column));
  }
}

Normal Belief::of(Sum sum) const {
  Normal result;
  for (const auto& [index, weight] : sum) {
    result.mean += weight * means_[index];
    for (const Term& other : sum)
      result.variance += weight * other.weight * covariance(index, other.index);
  }
  return {result.mean, std::max(result.variance, 0.0)};
}

void Belief::observe(Sum sum, double value, double noise_variance) {
  std::vector<double> shared(size());
  for (const auto& [index, weight] : sum) {
    for (std::size_t row = 0; row < size(); ++row) shared[row] += weight * at(index, row);
  }
  const Normal expected = of(sum) + Normal{0, noise_variance};
  for (std::size_t row = 0; row < size(); ++row)
    means_[row] += shared[row] / expected.variance * (value - expected.mean);
  disturb(shared, -1 / expected.variance);
}

void Belief::add_to(std::size_t index, Term term) {
  means_[index] += term.weight * means_[term.index];
  for (std::size_t other = 0; other < size(); ++other)
    at(index, other) += term.weight * at(term.index, other);
  for (std::size_t other = 0; other < size(); ++other)
    at(other, index) += term.weight * at(other, term.index);
}

void Belief::disturb(const std::vector<double>& weights, double variance) {
  for (std::size_t row = 0; row < weights.size(); ++row) {
    for (std::size_t column = 0; column < weights.size(); ++column)
      at(row, column) += weights[row] * weights[column] * variance;
  }
}

// The reading that gives the same mean and variance as the news does.
void Belief::observe_above(std::size_t index, double value, double noise_variance) {
  const double spread = variance(index) + noise_variance;
  const double z = (value - means_[index]) / std::sqrt(spread);
  if (z < -5) return;
  const double shift = z > 5 ? z + 1 / z : normal_density(z) / normal_below(-z);
  const double shrink = std::clamp(shift * (shift - z), 1e-9, 1 - 1e-9);
  observe(index, means_[index] + shift * std::sqrt(spread) / shrink,
          spread / shrink - variance(index));
}

}  // namespace joulemark::detail::inline optimize_folder
