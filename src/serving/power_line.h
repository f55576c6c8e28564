#pragma once

#include <optional>
#include <vector>

#include "analysis/analysis.h"
#include "serving/grid.h"

namespace joulemark::detail::inline serving_folder {

/// How the readings follow the true power.
struct Blur {
  double width = 0;  ///< They average about this long.
  double lag = 0;
};

/// The summed power of the devices that are in the total, on the recording's timeline.
class PowerLine {
 public:
  /// Keeps what it has from `from` on, and makes room up to `to`.
  void reach(double from, double to);
  /// Adds what a run contributes. `report` is the one that it is placed in.
  void add(const RunPlacement& placement, const Report& report);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  /// A device adds nothing while it has no readings.
  [[nodiscard]] const PerBin& watts() const { return watts_; }
  /// The part of a bin, and of the devices, for which there are readings.
  [[nodiscard]] double covered(std::size_t bin) const;
  /// Those that the costliest device's sensor may have.
  [[nodiscard]] const std::vector<Blur>& blurs() const { return blurs_; }

 private:
  Grid grid_;
  PerBin watts_;
  PerBin read_;      ///< How many devices have readings,
  PerBin expected_;  ///< and how many should.
  std::vector<Blur> blurs_{{}};
  Joules costliest_;
};

/// The same, for looking at any stretch of it.
struct Readings {
  explicit Readings(const PowerLine& line)
      : watts(line.grid(), line.watts()),
        covered(line.grid(), [&](std::size_t bin) { return line.covered(bin); }) {}

  /// Nothing if there is a gap.
  [[nodiscard]] std::optional<double> mean(double middle, double width) const {
    return covered.mean(middle, width) > 0.99 ? std::optional(watts.mean(middle, width))
                                              : std::nullopt;
  }

  Integral watts;
  Integral covered;
};

}  // namespace joulemark::detail::inline serving_folder
