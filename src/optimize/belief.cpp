#include "optimize/belief.h"

namespace joulemark::detail::inline optimize_folder {

Belief::Belief(std::vector<double> means,
               const std::function<double(std::size_t, std::size_t)>& covariance)
    : means_(std::move(means)), covariances_(means_.size()) {
  for (std::size_t row = 0; row < means_.size(); ++row) {
    for (std::size_t column = 0; column < means_.size(); ++column)
      covariances_[row].push_back(covariance(row, column));
  }
}

void Belief::observe(std::size_t index, double value, double noise_variance) {
  const std::vector<double> shared = covariances_[index];
  const double spread = variance(index) + noise_variance;
  const double surprise = value - means_[index];
  for (std::size_t row = 0; row < means_.size(); ++row) {
    const double gain = shared[row] / spread;
    means_[row] += gain * surprise;
    for (std::size_t column = 0; column < means_.size(); ++column)
      covariances_[row][column] -= gain * shared[column];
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
