#pragma once

#include <cmath>

#include "joulemark/units.h"

namespace joulemark::detail::inline regions_folder {

/// The error of an energy, split by how it adds up over separate fits.
struct Uncertainty {
  double variance = 0;  ///< From noise and drift, which average out.
  double bias = 0;      ///< From what the readings cannot tell at all, which does not.

  Uncertainty& operator+=(const Uncertainty& other) {
    variance += other.variance;
    bias += other.bias;
    return *this;
  }
  /// The sum with an error of the same energy that has other causes.
  [[nodiscard]] Uncertainty with(const Uncertainty& other) const {
    return {variance + other.variance, std::hypot(bias, other.bias)};
  }
  /// That of `factor` times as much of the same loop.
  [[nodiscard]] Uncertainty times(double factor) const {
    return {variance * factor, bias * factor};
  }
  [[nodiscard]] Joules total() const { return {std::sqrt(variance + bias * bias)}; }
};

}  // namespace joulemark::detail::inline regions_folder
