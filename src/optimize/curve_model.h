#pragma once

#include "joulemark/optimize.h"

namespace joulemark::detail::inline optimize_folder {

/// What a probe of one limit would probably show.
struct Forecast {
  optimize::Measurement expected;
  double deviation = 0;  ///< Of the logarithm of its time.
};

/// One for each of the limits. Both lists start with the highest.
///
/// It knows no GPU. It assumes that a limit does nothing until it nears what the work draws without
/// one, and that from there on, power follows the limit while time rises smoothly.
std::vector<Forecast> forecast(const std::vector<Watts>& limits,
                               const std::vector<optimize::Measurement>& measurements,
                               Watts max_watts);

}  // namespace joulemark::detail::inline optimize_folder
