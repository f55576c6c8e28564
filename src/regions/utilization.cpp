#include "regions/utilization.h"

#include "base/quantile.h"

namespace joulemark::detail::inline regions_folder {

std::optional<Watts> idle_power(const Series& series) {
  std::vector<double> watts;
  for (const Update& update : series.updates) {
    if (update.busy == 0.F) watts.push_back(update.watts);
  }
  return watts.size() >= 5 ? std::optional(Watts{median(watts)}) : std::nullopt;
}

std::optional<LoopContrast> contrast_from_utilization(const Series& series, const Cells& cells,
                                                      Watts idle) {
  const Cells::Role& commonest = cells.commonest();
  if (commonest.count < Cells::loop_count) return std::nullopt;
  const std::uint32_t episode = commonest.episode;
  const Interval loop{
      cells.edges[episode > 0 ? cells.turns[episode - 1] : 0],
      cells.edges[episode < cells.turns.size() ? cells.turns[episode] : cells.size()]};
  double marked = 1;
  for (const Cells::Role& role : cells.roles) {
    if (role.episode == episode && role.between()) marked -= role.seconds / loop.length();
  }
  std::vector<double> busy;
  double watts = 0;
  for (const Update& update : series.between(loop)) {
    if (!update.busy) return std::nullopt;
    busy.push_back(*update.busy);
    watts += update.watts;
  }
  // Near 0 or 1, a small error in utilization would be a large one in power.
  const double usual = median(busy);
  if (busy.size() < 10 || usual < 0.1 || usual > 0.9) return std::nullopt;
  const double extra = watts / static_cast<double>(busy.size()) - idle.value;
  const double as_marked = std::abs(usual - marked);
  const double as_unmarked = std::abs(usual - (1 - marked));
  if (std::min(as_marked, as_unmarked) > 0.05 || std::max(as_marked, as_unmarked) < 0.1)
    return std::nullopt;
  return LoopContrast{episode, (as_marked < as_unmarked ? extra : -extra) / usual};
}

}  // namespace joulemark::detail::inline regions_folder
