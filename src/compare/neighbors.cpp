#include "compare/neighbors.h"

#include <cmath>

#include "base/text.h"

namespace joulemark::detail::inline compare_folder {
namespace {

/// Means over a subject's runs. The first two are for the yardstick's figure.
struct Load {
  double busy_seconds = 0;  ///< For which the job kept all CPUs busy.
  double seconds = 0;
  double others = 0;      ///< Their part of the CPUs' capacity.
  bool is_asleep = true;  ///< Its share is within a few ticks of nothing.
};

Load load_of(const Subject& subject, const Yardstick& yardstick) {
  Load load;
  const auto runs = static_cast<double>(subject.runs.size());
  for (const Report& run : subject.runs) {
    const auto figure = yardstick.of(run, false).value_or(Yardstick::Figure{});
    load.seconds += figure.seconds / runs;
    load.is_asleep = load.is_asleep && figure.joules <= 3 * figure.error;
    for (const DeviceReport& device : run.devices) {
      const DeviceShare share = device.share.value_or(DeviceShare{});
      const Joules busy = share.job.value_or(Joules{}) + share.others.value_or(Joules{});
      if (!device.mean_utilization_percent || busy <= Joules{}) continue;
      const double all = device.mean_utilization_percent.value_or(0) / 100;
      const double job = all * (share.job.value_or(Joules{}) / busy);
      load.busy_seconds += job * figure.seconds / runs;
      load.others += (all - job) / runs;
    }
  }
  return load;
}

}  // namespace

void allow_for_neighbors(const Subject& before, const Subject& after, std::optional<double> limit,
                         Diff& diff) {
  const Load old_load = load_of(before, diff.yardstick);
  const Load new_load = load_of(after, diff.yardstick);
  const auto rose = [&](double Load::* figure) {
    return limit && new_load.*figure > old_load.*figure * (1 + *limit);
  };
  Difference& energy = diff.energy;
  if (old_load.is_asleep && new_load.is_asleep && diff.yardstick.region.empty()) {
    energy.exceeds = rose(&Load::seconds);
    energy.inconclusive = false;
    diff.warnings.push_back(
        {"job-waits",
         "The job mostly waits, and other programs were at work, so its share says "
         "nothing. A limit is held to its time instead."});
    return;
  }
  if (std::abs(new_load.others - old_load.others) < 0.02) return;
  if (!rose(&Load::busy_seconds) && energy.resolved && energy.gain() > 0)
    energy.exceeds = energy.inconclusive = false;
  diff.warnings.push_back(
      {"loads-differ", text("Other programs kept the CPUs {:.0f}% busy in the old result, and "
                            "{:.0f}% in the new, which makes this comparison less sure. A limit is "
                            "exceeded only if the job's CPU time rose by as much.",
                            100 * old_load.others, 100 * new_load.others)});
}

}  // namespace joulemark::detail::inline compare_folder
