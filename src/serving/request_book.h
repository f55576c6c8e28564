#pragma once

#include <vector>

#include "analysis/analysis.h"
#include "serving/serving_sums.h"

namespace joulemark::detail::inline serving_folder {

/// Splits energy among requests (docs/serving.md), all at once or a stretch of time after another.
/// It keeps only the time that is not yet charged, and the requests that touch it.
class RequestBook {
 public:
  /// In any order. Of several with one key, the one that has come furthest holds.
  void add(std::vector<ServedRequest> requests);
  /// Takes the next stretch of some runs, which are placed in `report`.
  void add_power(const std::vector<RunPlacement>& placements, const Report& report);
  /// For requests that were timed by another clock: moves them to where they fit the readings.
  void align();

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

  void settle_until(double time, bool last);

  std::vector<ServedRequest> requests_;
  std::vector<Account> accounts_;  ///< One for each of those.
  PowerLine line_;
  CostFit fit_;
  ServingSums sums_;
  Joules idle_;
  std::optional<double> settled_;  ///< Up to this time; empty until there is any power.
  double kept_from_ = 0;
  double read_until_ = 0;
  Nanos longest_{};  ///< Of the requests that have ended.
};

/// Gives the analysis's report the energy of its `requests`, which it takes.
void split_among_requests(Analysis& analysis, bool align);

}  // namespace joulemark::detail::inline serving_folder
