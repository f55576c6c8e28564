#include "meter/window_fit.h"

namespace joulemark::detail::inline meter_folder {

DeviceEnergy interpolated_energy(History::Cumulative before, History::Cumulative after,
                                 Nanos length, const SensorTraits& traits) {
  const Nanos covered = after.covered - before.covered;
  DeviceEnergy energy{.open = length, .covered = covered};
  if (covered <= 0ns && length > 0ns) return energy;
  const Joules joules = std::max(after.joules - before.joules, Joules{});
  energy.joules = joules;
  if (traits.constant || covered <= 0ns) return energy;
  energy.period = traits.pace();
  energy.averaging = traits.averagings.front().length;
  // If power changes by as much as its mean at each edge, about this much time is misplaced.
  const Nanos blur =
      std::max({energy.period, before.step, after.step}) / 5 + traits.longest_averaging() / 2;
  energy.error.variance =
      std::pow((joules / covered * blur).value, 2) + after.variance - before.variance;
  if (!traits.cumulative)
    energy.error.bias = joules.value * blind_error * blind_part(energy.averaging, energy.period);
  return energy;
}

Nanos WindowFit::longest_window(const SensorTraits& traits) {
  return std::min<Nanos>((traits.cumulative ? 100 : 300) * traits.pace(), History::kept / 2);
}

WindowFit::WindowFit(const Segments& segments, Nanos settled_until, const SensorTraits& traits,
                     Marks windows)
    : timeline_(windows, tree_, {}),
      calibrator_(traits),
      fit_(segments, timeline_, calibrator_),
      from_(fit_.series().from),
      to_(std::min(fit_.series().to, settled_until)) {}

DeviceEnergy WindowFit::energy(Nanos start, Nanos end) const {
  if (start == end) return {.joules = Joules{}, .period = fit_.series().period};
  const std::array intervals{fit_.interval(start, end)};
  const Joules joules = fit_.joules(intervals[0]);
  Uncertainty error = fit_.uncertainty(intervals);
  error = error.with(fit_.doubt(intervals, joules, error.total()));
  return {.joules = joules,
          .error = error,
          .open = end - start,
          .covered = end - start,
          .period = fit_.series().period,
          .averaging = fit_.averaging()};
}

}  // namespace joulemark::detail::inline meter_folder
