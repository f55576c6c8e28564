#pragma once

#include "analysis/analysis.h"

namespace joulemark::detail::inline regions_folder {

struct AttributionOptions {
  /// Replaces whatever is known, or would be inferred, about power readings' averaging.
  std::optional<Nanos> sensor_window;
  /// Keeps the energy of all calls and of their resumed pieces, in place of a sample.
  bool every_call = false;
};

/// Fills in the report's regions, from the marks of its runs. Runs on one host share a timeline, so
/// a region gets a device's energy whichever of them counted it.
void attribute(Analysis& analysis, const AttributionOptions& options = {});

}  // namespace joulemark::detail::inline regions_folder
