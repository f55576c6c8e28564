#include "regions/window_fit.h"

namespace joulemark::detail {

WindowEnergy interpolated_energy(History::Cumulative before, History::Cumulative after,
                                 Nanos length, const SensorTraits& traits) {
  const Nanos covered = after.covered - before.covered;
  WindowEnergy energy{.gapped = covered < length - length / 1000};
  if (covered <= 0ns && length > 0ns) return energy;
  const Joules joules = std::max(after.joules - before.joules, Joules{});
  energy.joules = joules;
  if (traits.constant || covered <= 0ns) return energy;
  energy.period = traits.pace();
  energy.window = traits.cumulative ? 0ns : traits.window.value_or(0ns);
  // If power changes by as much as its mean at each edge, about this much time is misplaced.
  const Nanos blur = energy.period / 5 + energy.window / 2;
  energy.error.variance = std::pow((joules / covered * blur).value, 2);
  return energy;
}

Nanos WindowFit::longest_window(const SensorTraits& traits) {
  return std::min<Nanos>((traits.cumulative ? 100 : 300) * traits.pace(), History::kept / 2);
}

WindowFit::WindowFit(const Segments& segments, Nanos settled_until, const SensorTraits& traits,
                     Marks windows)
    : timeline_(std::move(windows), tree_),
      series_(recover_updates(segments, traits)),
      tuning_(tune(series_, traits, timeline_)),
      design_(series_, tuning_.timing, timeline_, {}, most_levels),
      posterior_(Evidence(design_, tuning_.prior), tuning_.plain),
      from_(series_.from),
      to_(std::min(series_.to, settled_until)) {}

WindowEnergy WindowFit::energy(Nanos start, Nanos end) const {
  const Exposure exposure = design_.exposure(start, end);
  WindowEnergy energy{.joules = posterior_.joules(exposure),
                      .error = posterior_.uncertainty(exposure),
                      .period = series_.period,
                      .window = tuning_.timing.window};
  // Without a level of its own, nothing in the model says how unlike its neighbors it may be.
  for (const auto& [piece, time] : exposure) {
    for (const Timeline::Owner& owner :
         timeline_.owners(design_.states[design_.pieces[piece].state].id)) {
      if (std::ranges::count(design_.without_level, owner.path) == 0) continue;
      energy.error.bias = std::max(
          energy.error.bias, tuning_.prior.level * seconds(std::min(end - start, series_.period)));
      return energy;
    }
  }
  return energy;
}

}  // namespace joulemark::detail
