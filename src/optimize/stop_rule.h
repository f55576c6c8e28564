#pragma once

#include <string>

#include "optimize/objective.h"

namespace joulemark::detail::inline optimize_folder {

/// When a training is to stop.
class StopRule {
 public:
  struct Limits {
    std::optional<double> target;
    bool higher_is_better = true;
    std::optional<double> epochs;
    std::optional<double> cost;
    std::optional<double> joules;
    std::optional<double> seconds;
  };

  /// Throws UsageError.
  StopRule(const Limits& limits, const Objective& objective);

  [[nodiscard]] bool reaches_target(double metric) const;
  /// Takes what has been spent since the start, after so many epochs. Call it only between
  /// two; the last one may be told of again, once it has been evaluated. Returns "target",
  /// "epochs", "cost", "joules", "seconds", or nothing to go on.
  std::optional<std::string> check(int epochs, Joules joules, Seconds time,
                                   std::optional<double> metric);

 private:
  struct Spent {
    int epochs = 0;
    Joules joules;
    Seconds time{};
  };

  Limits limits_;
  Objective objective_;
  Spent before_;  ///< At the last check of an earlier epoch than that of `latest_`.
  Spent latest_;
};

}  // namespace joulemark::detail::inline optimize_folder
