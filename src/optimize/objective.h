#pragma once

#include <limits>

#include "joulemark/optimize.h"

namespace joulemark::detail::inline optimize_folder {

/// What the optimizers minimize.
struct Objective {
  double eta = 0.5;
  Watts max_watts;
  double most_slowdown = std::numeric_limits<double>::infinity();

  /// A custom selector gets the default. Throws UsageError if a number is out of its range.
  static Objective of(const optimize::Selector& selector, Watts max_watts);

  [[nodiscard]] double cost(Joules joules, Seconds time) const {
    return (joules * eta + max_watts * time * (1 - eta)).value;
  }
};

/// Throws UsageError, which names `what`, unless it is finite and above zero.
double positive(double value, const char* what);

}  // namespace joulemark::detail::inline optimize_folder
