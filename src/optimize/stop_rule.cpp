#include "optimize/stop_rule.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace joulemark::detail::inline optimize_folder {

StopRule::StopRule(const Limits& limits, const Objective& objective)
    : limits_(limits), objective_(objective) {
  if (std::isnan(limits.target.value_or(0))) throw UsageError("target is nan", "Give a number");
  for (const auto& [limit, name] :
       {std::pair(limits.epochs, "max_epochs"), std::pair(limits.cost, "max_cost"),
        std::pair(limits.joules, "max_joules"), std::pair(limits.seconds, "max_seconds")}) {
    if (limit && *limit != HUGE_VAL) positive(*limit, name);
  }
}

bool StopRule::reaches_target(double metric) const {
  const auto& target = limits_.target;
  return target && (limits_.higher_is_better ? metric >= *target : metric <= *target);
}

std::optional<std::string> StopRule::check(int epochs, Joules joules, Seconds time,
                                           std::optional<double> metric) {
  if (epochs > latest_.epochs) before_ = latest_;
  latest_ = {epochs, joules, time};
  if (metric && reaches_target(*metric)) return "target";
  if (epochs >= limits_.epochs.value_or(HUGE_VAL)) return "epochs";
  if (epochs == 0) return std::nullopt;
  // The next epoch is taken to cost what the last one did, or the mean if that is more.
  const auto crosses = [&](double spent, double earlier, std::optional<double> budget) {
    const double last = (spent - earlier) / (epochs - before_.epochs);
    return spent + std::max(last, spent / epochs) > budget.value_or(HUGE_VAL);
  };
  if (crosses(objective_.cost(joules, time), objective_.cost(before_.joules, before_.time),
              limits_.cost))
    return "cost";
  if (crosses(joules.value, before_.joules.value, limits_.joules)) return "joules";
  if (crosses(time.count(), before_.time.count(), limits_.seconds)) return "seconds";
  return std::nullopt;
}

}  // namespace joulemark::detail::inline optimize_folder
