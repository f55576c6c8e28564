#pragma once

#include "compare/statistics.h"
#include "compare/yardstick.h"

// Which of several ways to do a job is the best, and which trade energy for time.
namespace joulemark::detail::inline compare_folder {

struct Entrant {
  std::string name;
  Runs runs;
};

struct Placing {
  std::string name;
  Spread energy;
  Spread time;
  bool resolved = true;
  /// From the best. The intervals are widened so that all hold together.
  std::optional<RelativeChange> change;
  bool is_trade_off = false;  ///< No other is both faster and cheaper.

  [[nodiscard]] bool is_tied() const { return change && change->interval && !change->detectable(); }
};

struct Ranking {
  Yardstick yardstick;
  bool measured = true;
  std::vector<Placing> placings;  ///< In the order given, without those that have no runs.
  std::size_t best = 0;           ///< It has the least energy.
};

/// By the `chosen` yardstick. In place of the whole run, it takes the main region and its waits for
/// each unit of work, where all declare one; unless they do equal work, and that region's best
/// clearly loses over the whole run. Nothing for fewer than two, or unless each has the figure.
std::optional<Ranking> ranking_of(const std::vector<Entrant>& entrants, const Yardstick& chosen);

}  // namespace joulemark::detail::inline compare_folder
