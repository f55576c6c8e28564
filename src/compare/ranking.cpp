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

std::optional<Ranking> ranked_by(const Yardstick& yardstick, bool measured,
                                 const std::vector<Entrant>& entrants) {
  Ranking ranking{yardstick, measured};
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

bool do_equal_work(const Runs& runs, const std::string& unit) {
  const auto work = [&](const Report* run) { return work_in(*run, {}, unit); };
  const auto [least, most] = std::ranges::minmax(runs, {}, work);
  return work(most) <= 1.02 * work(least);
}

}  // namespace

std::optional<Ranking> ranking_of(const std::vector<Entrant>& entrants, const Yardstick& chosen) {
  Runs runs;
  for (const Entrant& entrant : entrants) std::ranges::copy(entrant.runs, std::back_inserter(runs));
  const bool measured =
      std::ranges::any_of(runs, [](const Report* run) { return has_measurement(*run); });
  const Yardstick settled = chosen.settled(runs);
  auto work =
      settled.is_whole() ? main_work_of(runs, settled.by_share.value_or(false)) : std::nullopt;
  if (!work) return ranked_by(settled, measured, entrants);
  work->with_waits = std::ranges::any_of(runs, [&](const Report* run) {
    const auto regions = regions_named(*run, work->region);
    return !regions.empty() && wait_before(*run, *regions.front()) != nullptr;
  });
  auto by_region = ranked_by(*work, measured, entrants);
  if (!by_region || !do_equal_work(runs, work->unit)) return by_region;
  // A setting may move energy out of the region, as into checkpoints or a longer start.
  auto by_run = ranked_by({.by_share = work->by_share, .unit = work->unit}, measured, entrants);
  const auto excess = by_run ? by_run->placings[by_region->best].change : std::nullopt;
  return excess && (excess->interval ? excess->detectable() : excess->value > 0.1) ? by_run
                                                                                   : by_region;
}

}  // namespace joulemark::detail::inline compare_folder
