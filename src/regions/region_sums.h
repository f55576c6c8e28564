#pragma once

#include <map>
#include <random>

#include "analysis/analysis.h"
#include "regions/timeline.h"
#include "regions/uncertainty.h"

namespace joulemark::detail::inline regions_folder {

/// What regions come to over some time. Sums of different times or machines can be added, and
/// their size does not depend on the number of calls. Devices are indices into a Report's.
struct RegionSums {
  struct DevicePart {
    Joules joules;
    Joules self;
    Uncertainty error;
    Seconds covered{};
    Seconds open{};       ///< On the device's own host.
    bool called = false;  ///< Some of the calls are about this device.
    bool named = false;   ///< They named it.
  };
  struct PathSums {
    std::uint64_t count = 0;
    Nanos open{};  ///< The time for which at least one call was open.
    bool unfinished = false;
    bool all_devices = false;  ///< Some of its calls named none.
    std::map<std::string, double> work;
    std::map<std::size_t, DevicePart> devices;
    std::vector<CallEnergy> calls;  ///< A random sample.
  };
  struct Device {
    Joules joules;  ///< In all, marked or not.
    Nanos period{};
    std::optional<Nanos> averaging;
    bool stated = false;
  };

  /// Adds `calls`, a sample of `count` calls, to the sample of a path that does not count them yet.
  void add_sample(PathId path, std::vector<CallEnergy> calls, std::uint64_t count);
  /// Adds the sums of one run. `own` are its devices as they know them, and `whole` as these do.
  void add_run(const RegionSums& run, const std::vector<Contribution>& own,
               const std::vector<Contribution>& whole);
  void warn(const Warning& warning);
  /// Fills in the regions of the report, which has the totals.
  void describe(Analysis& analysis) &&;

  RegionTree tree;
  std::vector<PathSums> paths;
  std::map<std::size_t, Device> devices;
  std::vector<Warning> warnings;
  std::minstd_rand random;
};

}  // namespace joulemark::detail::inline regions_folder
