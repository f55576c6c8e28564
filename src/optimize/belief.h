#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace joulemark::detail {

/// A joint normal distribution of a few unknowns: a Gaussian process on a grid.
class Belief {
 public:
  Belief(std::vector<double> means,
         const std::function<double(std::size_t, std::size_t)>& covariance);

  /// Takes a reading of one unknown, with that much independent noise.
  void observe(std::size_t index, double value, double noise_variance);

  [[nodiscard]] double mean(std::size_t index) const { return means_[index]; }
  [[nodiscard]] double variance(std::size_t index) const {
    return std::max(covariances_[index][index], 0.0);
  }

 private:
  std::vector<double> means_;
  std::vector<std::vector<double>> covariances_;
};

}  // namespace joulemark::detail
