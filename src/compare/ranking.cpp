#include "compare/ranking.h"

#include <algorithm>

#include "analysis/analysis.h"

namespace joulemark::detail::inline compare_folder {
namespace {

std::optional<Placing> placing_of(const Entrant& entrant, const Ranking& ranking) {
  std::vector<double> joules;
  std::vector<double> seconds;
  bool resolved = true;
  for (const Report* run : entrant.runs) {
    const auto figure = ranking.yardstick.of(*run, ranking.measured);
    if (!figure || has_measurement(*run) != ranking.measured) continue;
    joules.push_back(figure->joules);
    seconds.push_back(figure->seconds);
    resolved = resolved && figure->resolved;
  }
  const auto energy = spread_of(joules);
  if (!energy || energy->mean <= 0) return std::nullopt;
  return Placing{entrant.name, *energy, spread_of(seconds).value_or(Spread{}), resolved};
}

}  // namespace

std::optional<Ranking> ranking_of(const std::vector<Entrant>& entrants, const Yardstick& chosen) {
  Runs runs;
  for (const Entrant& entrant : entrants) std::ranges::copy(entrant.runs, std::back_inserter(runs));
  Ranking ranking{chosen.settled(runs), std::ranges::any_of(runs, [](const Report* run) {
                    return has_measurement(*run);
                  })};
  Yardstick& yardstick = ranking.yardstick;
  if (yardstick.is_whole())
    yardstick = main_work_of(runs, yardstick.by_share.value_or(false)).value_or(yardstick);
  std::vector<Placing>& placings = ranking.placings;
  for (const Entrant& entrant : entrants) {
    if (entrant.runs.empty()) continue;
    const auto placing = placing_of(entrant, ranking);
    if (!placing) return std::nullopt;
    if (!placings.empty() && placing->energy.mean < placings[ranking.best].energy.mean)
      ranking.best = placings.size();
    placings.push_back(*placing);
  }
  if (placings.size() < 2) return std::nullopt;
  const Placing& best = placings[ranking.best];
  const double confidence = 1 - (1 - usual_confidence) / static_cast<double>(placings.size() - 1);
  for (Placing& placing : placings) {
    if (&placing != &best) placing.change = change_between(best.energy, placing.energy, confidence);
    placing.is_trade_off = std::ranges::none_of(placings, [&](const Placing& other) {
      return other.energy.mean < placing.energy.mean && other.time.mean <= placing.time.mean;
    });
  }
  return ranking;
}

}  // namespace joulemark::detail::inline compare_folder
