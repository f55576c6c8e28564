#pragma once

#include "regions/solution.h"

namespace joulemark::detail::inline regions_folder {

/// The power that a solution stands for, on the clock of the marks.
class FittedPower {
 public:
  /// `model` must outlive it.
  FittedPower(const FitModel& model, const Timing& timing, const TermValues& sizes);

  /// Speeds up calls that move forward in time.
  struct Cursor {
    std::size_t slot = 0;
    std::size_t cell = 0;
  };
  /// From some fixed time on.
  [[nodiscard]] double joules_until(double time, Cursor& cursor) const;
  /// The energy in some intervals, each moved `later`.
  [[nodiscard]] double joules(std::span<const Interval> intervals, double later = 0) const;

 private:
  const FitModel& model_;
  Timing timing_;
  Stairs by_slot_;
  Stairs by_cell_;
  std::vector<double> reached_;  ///< By a ramp toward `by_cell_`, at the start of each cell.
};

/// The joules that a watt of each term puts into some intervals, which are in order.
TermValues exposure(const FitModel& model, const Timing& timing,
                    std::span<const Interval> intervals);

}  // namespace joulemark::detail::inline regions_folder
