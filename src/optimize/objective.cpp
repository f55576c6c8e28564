#include "optimize/objective.h"

#include <cmath>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline optimize_folder {

Objective Objective::of(const optimize::Selector& selector, Watts max_watts) {
  Objective objective{.max_watts = {positive(max_watts.value, "max_watts")}};
  if (std::holds_alternative<optimize::Time>(selector)) objective.eta = 0;
  if (std::holds_alternative<optimize::Energy>(selector)) objective.eta = 1;
  if (const auto* cost = std::get_if<optimize::Cost>(&selector)) objective.eta = cost->eta;
  if (const auto* slowdown = std::get_if<optimize::MaxSlowdown>(&selector))
    objective = {1, max_watts, slowdown->factor};
  if (std::isnan(objective.eta) || objective.eta < 0 || objective.eta > 1)
    throw UsageError(text("eta is {}", objective.eta),
                     "Choose from 0, for time alone, to 1, for energy alone");
  if (std::isnan(objective.most_slowdown) || objective.most_slowdown < 1)
    throw UsageError(text("the slowdown factor is {}", objective.most_slowdown),
                     "Give at least 1, as in 1.05 for 5% more time");
  return objective;
}

double positive(double value, const char* what) {
  if (std::isfinite(value) && value > 0) return value;
  throw UsageError(text("{} is {}", what, value), "Give a finite number above zero");
}

}  // namespace joulemark::detail::inline optimize_folder
