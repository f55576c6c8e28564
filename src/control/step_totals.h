#pragma once

#include "joulemark/units.h"

namespace joulemark::detail::inline control_folder {

/// The sum of some measured steps.
struct StepTotals {
  double steps = 0;
  Joules joules;
  Seconds seconds{};

  void add(const StepTotals& other) {
    *this = {steps + other.steps, joules + other.joules, seconds + other.seconds};
  }
  [[nodiscard]] Joules joules_each() const { return joules * (1 / steps); }
  [[nodiscard]] Seconds time_each() const { return seconds / steps; }
};

}  // namespace joulemark::detail::inline control_folder
