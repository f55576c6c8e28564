#pragma once

#include "analysis/power_steps.h"

namespace joulemark::detail::inline analysis_folder {

/// One quantity in one stretch of time. Keeping the extremes is what lets a day fit in a picture
/// without losing a peak.
struct Bin {
  double integral = 0;
  double seconds = 0;
  double low = 0;
  double high = 0;

  void add(double value, double length);
  [[nodiscard]] std::optional<double> mean() const {
    return seconds > 0 ? std::optional(integral / seconds) : std::nullopt;
  }
};

/// A report's samples in bins of equal width.
struct Binned {
  struct Device {
    std::vector<Bin> watts;
    std::vector<Bin> memory;
    std::vector<Bin> utilization;
  };
  Nanos width{};
  std::vector<Device> devices;  ///< Parallel to Report::devices. A quantity never seen is empty.

  Binned(const Report& report, std::size_t count, bool from_readings = true);

  /// For each bin, the sum of the means, or of the highs, of the devices that comparisons count;
  /// nothing where one has a gap.
  [[nodiscard]] std::vector<std::optional<double>> total_watts(const Report& report,
                                                               bool of_highs = false) const;

 private:
  std::size_t count_;
};

}  // namespace joulemark::detail::inline analysis_folder
