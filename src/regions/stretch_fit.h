#pragma once

#include "regions/calibration.h"
#include "regions/fitted_power.h"

namespace joulemark::detail::inline regions_folder {

/// The sensor fit of one stretch of readings without a gap. Reports and live windows both use it.
class StretchFit {
 public:
  /// `calibrator` must outlive it, and serve no other fit meanwhile.
  StretchFit(std::span<const Segment> segments, const Timeline& timeline, Calibrator& calibrator);
  StretchFit(const StretchFit&) = delete;
  StretchFit& operator=(const StretchFit&) = delete;

  /// Whether the timing was searched for in this stretch, and not taken from an earlier one.
  [[nodiscard]] bool searched() const { return searched_; }
  /// Whether the readings are whole, and just as the last stretch led one to expect.
  [[nodiscard]] bool routine() const { return routine_; }
  [[nodiscard]] const Series& series() const { return series_; }
  [[nodiscard]] const Cells& cells() const { return model_.cells; }
  [[nodiscard]] Nanos averaging() const { return nanos(Seconds(timing().averaging)); }
  [[nodiscard]] Interval interval(Nanos start, Nanos end) const {
    return {seconds(start - series_.from), seconds(end - series_.from)};
  }

  /// Calls `visit(cell, part, joules)` for the part of each cell that lies in an interval. The
  /// joules are within what the device can draw.
  template <class Visit>
  void for_each_cell(Interval whole, Visit visit) const {
    FittedPower::Cursor cursor;
    double time = whole.start;
    double before = power_.joules_until(time, cursor);
    for (std::size_t cell = step_at(cells().edges, time, 0); time < whole.end; ++cell) {
      const bool last = cell + 1 == cells().size();
      const Interval part{time, last ? whole.end : std::min(whole.end, cells().edges[cell + 1])};
      const double after = power_.joules_until(time = part.end, cursor);
      visit(cell, part,
            std::clamp(after - before, floor_ * part.length(), ceiling_ * part.length()));
      before = after;
    }
  }
  [[nodiscard]] Joules joules(Interval whole) const;

  /// For the intervals of one region, in order: the error that the model itself implies.
  [[nodiscard]] Uncertainty uncertainty(std::span<const Interval> intervals) const;
  /// The error from the ways in which the model may be wrong, given the region's energy and the
  /// total of its uncertainty. It is slower to work out, and changes little in a long loop.
  [[nodiscard]] Uncertainty doubt(std::span<const Interval> intervals, Joules joules,
                                  Joules spread) const;
  /// The error in the power of a region that the readings say nothing about.
  [[nodiscard]] double unknown_watts() const { return 2 * model_.contrast; }

 private:
  [[nodiscard]] const Timing& timing() const { return response_.timing; }
  FittedPower solve(Calibrator& calibrator);
  [[nodiscard]] const Solution& wide() const;
  /// Other accounts of the power, and their weights.
  [[nodiscard]] const std::vector<std::pair<double, FittedPower>>& rivals() const;
  [[nodiscard]] double scatter(std::span<const Interval> intervals) const;
  [[nodiscard]] double masked_joules(std::span<const Interval> intervals, double added,
                                     Joules spread) const;
  /// The part of the time that the readings do not see, over all likely averagings.
  [[nodiscard]] double blind() const;

  const Calibrator& calibrator_;
  Series series_;
  FitModel model_;
  bool searched_;
  bool routine_ = false;
  std::vector<Candidate> candidates_;  ///< The best is first.
  Response response_;
  FittedPower power_;
  double floor_ = 0;           ///< The watts below which not even a short pause falls.
  double ceiling_ = HUGE_VAL;  ///< The watts that not even a short peak exceeds.
  double credible_ = 0;        ///< The most watts of a resolved figure.
  /// These two are worked out when first needed.
  mutable std::optional<Solution> wide_;
  mutable std::vector<std::pair<double, FittedPower>> rivals_;
};

}  // namespace joulemark::detail::inline regions_folder
