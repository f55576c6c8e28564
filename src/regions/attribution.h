#pragma once

#include <functional>
#include "analysis/analysis.h"
#include "regions/region_sums.h"

namespace joulemark::detail::inline regions_folder {

struct AttributionOptions {
  /// Replaces whatever is known, or would be inferred, about power readings' averaging.
  std::optional<Nanos> sensor_window;
  /// Keeps the energy of all calls and of their resumed pieces, in place of a sample.
  bool every_call = false;
  /// Is told the time of each reading that has been dealt with.
  std::function<void(Nanos)> progress;
};

class Calibrator;

/// A part of a run whose regions are summed on their own. Its placement has the time that it books.
struct Slice {
  Extent marked{Nanos::min(), Nanos::max()};  ///< For which all marks are known.
  Nanos counted_until = Nanos::min();  ///< Calls that ended before this count in an earlier one.
  bool last = true;  ///< Otherwise its unfinished spans will come again, and count then.
  /// What earlier slices have learned of each device's sensor. They are replaced, never changed.
  std::map<std::pair<std::size_t, Basis>, std::shared_ptr<Calibrator>> calibrators;
};

/// Adds the regions of some runs that share a clock. With a `slice`, there is one run.
void sum_regions(const Analysis& analysis, const std::vector<std::size_t>& runs, Marks marks,
                 const AttributionOptions& options, Slice* slice, RegionSums& sums);

/// Fills in the report's regions, from the marks of its runs. Runs on one host share a timeline, so
/// a region gets a device's energy whichever of them counted it.
void attribute(Analysis& analysis, const AttributionOptions& options = {});

}  // namespace joulemark::detail::inline regions_folder
