#pragma once

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline footprint_folder {

/// A grid's carbon intensity over time.
struct IntensitySeries {
  struct Period {
    Nanos start{};  ///< As Unix time.
    Nanos end{};
    double grams_per_kwh = 0;
  };
  std::vector<Period> periods;  ///< In order, without overlap, and at least one.
  std::string column;           ///< Where they came from.
};

/// Reads a CSV from Electricity Maps, of which the life-cycle figures are preferred to the direct
/// ones. Throws Error.
IntensitySeries read_intensity_file(const Path& path);

}  // namespace joulemark::detail::inline footprint_folder
