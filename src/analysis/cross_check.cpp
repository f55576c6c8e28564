#include "analysis/cross_check.h"

#include <cmath>

namespace joulemark::detail::inline analysis_folder {
namespace {

/// A sound counter and sound readings have been seen to differ by 4%.
constexpr double clearly_wrong = 0.10;

double distance(const CurveTotals& counted, const CurveTotals& readings) {
  return std::abs((counted.mean() - readings.mean()).value);
}

CrossCheck compare(const Channel& counter, const CurveTotals& counted, const Channel& power,
                   const CurveTotals& readings) {
  const Nanos averaging = power.averaging.value_or(0ns);
  const Nanos spacing = readings.covered / std::max<std::int64_t>(readings.readings, 1);
  const Nanos lag =
      std::max(power.trails() ? averaging / 4 : averaging, power.period) + power.period;
  // Readings trail the counter, which alone shifts some energy across the run's edges.
  const Nanos unmatched = std::max(lag, spacing) + abs(counted.covered - readings.covered);
  const double shifted =
      ((readings.highest - readings.lowest) * unmatched / readings.covered).value;
  const double difference =
      std::sqrt(std::max(std::pow(distance(counted, readings), 2) - shifted * shifted, 0.0));
  const double smaller = std::min(counted.mean(), readings.mean()).value;
  CrossCheck check{&readings, difference / std::max(counted.mean().value, 1e-9)};

  // From a few readings, or from other times, only a gross error of a doubted counter shows.
  const bool frequent = spacing <= std::max<Nanos>({power.period, averaging, 100ms}) * 11 / 10;
  if (!frequent || readings.covered < 4 * lag || readings.covered < counted.covered * 0.9) {
    check.favors_readings = counter.suspect && difference > smaller * 0.5;
    return check.favors_readings ? check : CrossCheck{};
  }
  // Counters are known to lose energy, and not to gain any. But readings that miss a part of the
  // time, or that froze, prove nothing against one.
  const bool froze = readings.longest_still > 2s && readings.lowest < readings.highest * 0.999;
  const bool lost = counted.mean() < readings.mean() && !power.blind() && !froze;
  const bool impossible = counted.incidents.rejected > readings.incidents.rejected + 2;
  check.favors_readings =
      (counter.suspect || lost || impossible) && difference > smaller * clearly_wrong;
  return check;
}

}  // namespace

CrossCheck cross_check(const Header& header, std::size_t device, const DeviceTally& tally) {
  CrossCheck best;
  const CurveTotals* counted = tally.curve(Basis::counter);
  for (const Basis basis : {Basis::power, Basis::backup_power}) {
    const CurveTotals* readings = tally.curve(basis);
    if (counted == nullptr || readings == nullptr) continue;
    const Channel& power = *header.channel(device, quantity_of(basis));
    CrossCheck check =
        compare(*header.channel(device, Quantity::energy), *counted, power, *readings);
    if (power.blind() && tally.agreement.seen() && !check.favors_readings) check.disagreement = 0;
    if (check.readings == nullptr) continue;
    // The first is the finer, and stands unless the second clearly sides with the counter.
    const bool better = best.readings == nullptr ||
                        (check.favors_readings ? !best.favors_readings
                                               : distance(*counted, *readings) <
                                                     0.8 * distance(*counted, *best.readings));
    if (better) best = check;
  }
  return best;
}

}  // namespace joulemark::detail::inline analysis_folder
