#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <vector>

namespace joulemark::detail::inline optimize_folder {

/// Of the standard normal distribution.
inline double normal_density(double z) {
  return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}
inline double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

/// A joint normal distribution of a few unknowns: a Gaussian process on a grid.
class Belief {
 public:
  Belief(std::vector<double> means,
         const std::function<double(std::size_t, std::size_t)>& covariance);

  /// Takes a reading of one unknown, with that much independent noise.
  void observe(std::size_t index, double value, double noise_variance);
  /// Takes the news that such a reading would have been above `value`.
  void observe_above(std::size_t index, double value, double noise_variance);

  [[nodiscard]] double mean(std::size_t index) const { return means_[index]; }
  [[nodiscard]] double variance(std::size_t index) const {
    return std::max(covariances_[index][index], 0.0);
  }

 private:
  std::vector<double> means_;
  std::vector<std::vector<double>> covariances_;
};

}  // namespace joulemark::detail::inline optimize_folder
