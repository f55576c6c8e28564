#pragma once

#include "analysis/profile.h"

namespace joulemark::detail {

struct AttributionOptions {
  /// Replaces whatever is known, or would be inferred, about power readings' averaging.
  std::optional<Nanos> sensor_window;
};

/// Fills in the report's regions, from the marks of its runs. Runs on one host share a timeline, so
/// a region gets a device's energy whichever of them counted it.
void attribute(Profile& profile, const AttributionOptions& options = {});

}  // namespace joulemark::detail
