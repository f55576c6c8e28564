#pragma once

#include "analysis/tally.h"

namespace joulemark::detail::inline analysis_folder {

/// What a device's power readings say of its counter.
struct CrossCheck {
  const CurveTotals* readings = nullptr;  ///< Those that are nearest to it, if any can tell.
  /// The difference, in parts of the counter's figure, beyond what the readings' lag explains.
  double disagreement = 0;
  bool favors_readings = false;
};

CrossCheck cross_check(const Header& header, std::size_t device, const DeviceTally& tally);

}  // namespace joulemark::detail::inline analysis_folder
