#pragma once

#include <vector>

#include "analysis/analysis.h"
#include "serving/serving_sums.h"

namespace joulemark::detail::inline serving_folder {

/// Splits energy among requests (docs/serving.md), all at once or a stretch of time after another.
/// It keeps only the time that is not yet charged, and the requests that touch it.
class RequestBook {
 public:
  /// A book that is `live` is of a run of this process, and can see which others still exist.
  explicit RequestBook(bool live = false) : live_(live) {}

  /// In any order. Of several with one key, the one that has come furthest holds.
  void add(std::vector<ServedRequest> requests);
  /// Takes the next stretch of some runs, which are placed in `report`.
  void add_power(const std::vector<RunPlacement>& placements, const Report& report);
  /// In place of that, all of a recording, once it has all requests. If they were timed by another
  /// clock, they are `aligned`: moved to where they fit the readings.
  void take_recording(const Analysis& analysis, bool aligned);

  /// Charges the time whose requests have all ended, or have run for long.
  void settle();
  /// Charges the rest.
  ServingSums finish() &&;

  [[nodiscard]] bool is_unused() const { return !settled_ && requests_.empty(); }
  [[nodiscard]] const ServingSums& sums() const { return sums_; }
  /// Of the time that is charged.
  [[nodiscard]] Joules idle_joules() const { return idle_; }

 private:
  struct Account {
    Charge charge;
    bool closed = false;  ///< It is in the sums, and stays only for the sake of those around it.
  };

  void align();
  void prolong_unfinished();
  void settle_until(double time, bool last);

  bool live_;
  std::vector<ServedRequest> requests_;
  std::vector<Account> accounts_;  ///< One for each of those.
  PowerLine line_;
  CostFit fit_;
  ServingSums sums_;
  Joules idle_;
  std::optional<double> settled_;  ///< Up to this time; empty until there is any power.
  double kept_from_ = 0;
  double read_until_ = 0;
};

/// Gives the analysis's report the energy of its `requests`, which it takes.
void split_among_requests(Analysis& analysis, bool align);

}  // namespace joulemark::detail::inline serving_folder
