#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <initializer_list>
#include <numbers>
#include <vector>

namespace joulemark::detail::inline optimize_folder {

/// Of the standard normal distribution.
inline double normal_density(double z) {
  return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}
inline double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

/// An uncertain number.
struct Normal {
  double mean = 0;
  double variance = 0;

  [[nodiscard]] double deviation() const { return std::sqrt(std::max(variance, 1e-18)); }
  /// The truth lies beyond each of these once in forty times.
  [[nodiscard]] double lower() const { return mean - 2 * deviation(); }
  [[nodiscard]] double upper() const { return mean + 2 * deviation(); }
  [[nodiscard]] double chance_below(double value) const {
    return normal_below((value - mean) / deviation());
  }
  /// By how much it is expected to lie below `value`, where lying above counts as nothing.
  [[nodiscard]] double expected_gain(double value) const {
    return (value - mean) * chance_below(value) +
           deviation() * normal_density((value - mean) / deviation());
  }
  /// Of independent ones.
  Normal operator+(const Normal& other) const {
    return {mean + other.mean, variance + other.variance};
  }
};

/// A joint normal distribution of a few unknowns: a Gaussian process on a grid.
class Belief {
 public:
  struct Term {
    std::size_t index = 0;
    double weight = 1;
  };
  /// A weighted sum of some of the unknowns.
  using Sum = std::initializer_list<Term>;
  using Covariance = std::function<double(std::size_t, std::size_t)>;

  Belief(std::vector<double> means, const Covariance& covariance);

  /// Takes a reading, with that much independent noise.
  void observe(Sum sum, double value, double noise_variance);
  void observe(std::size_t index, double value, double noise_variance) {
    observe({{index}}, value, noise_variance);
  }
  /// Takes the news that such a reading would have been above `value`.
  void observe_above(std::size_t index, double value, double noise_variance);

  /// These change the unknowns themselves. The first adds one to another. The others add random
  /// amounts: to one, or to each of the first few its weight times the same amount.
  void add_to(std::size_t index, Term term);
  void disturb(std::size_t index, double variance) { at(index, index) += variance; }
  void disturb(const std::vector<double>& weights, double variance);

  [[nodiscard]] Normal of(Sum sum) const;
  [[nodiscard]] double mean(std::size_t index) const { return means_[index]; }
  [[nodiscard]] double variance(std::size_t index) const {
    return std::max(covariance(index, index), 0.0);
  }
  [[nodiscard]] double covariance(std::size_t first, std::size_t second) const {
    return covariances_[first * size() + second];
  }
  [[nodiscard]] std::size_t size() const { return means_.size(); }

 private:
  double& at(std::size_t row, std::size_t column) { return covariances_[row * size() + column]; }

  std::vector<double> means_;
  std::vector<double> covariances_;
};

}  // namespace joulemark::detail::inline optimize_folder
