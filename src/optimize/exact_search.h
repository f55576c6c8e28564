#pragma once

#include "optimize/curve_model.h"

namespace joulemark::detail::inline optimize_folder {

/// Finds the best setting from one measurement of each of a few, whose times it takes as exact.
/// PowerLimitSearch and ClockSearch say what its functions do.
class ExactSearch {
 public:
  ExactSearch(Ladder ladder, const optimize::Selector& selector, std::optional<Watts> max_watts,
              bool exhaustive);

  [[nodiscard]] std::optional<double> ask() const;
  void tell(const Point& point);
  [[nodiscard]] std::optional<double> best() const;
  [[nodiscard]] std::vector<Point> points() const;

 private:
  [[nodiscard]] bool is_too_slow(const Point& point) const;
  [[nodiscard]] std::optional<std::size_t> anchor() const;
  [[nodiscard]] std::optional<std::size_t> most_promising() const;
  [[nodiscard]] CurveModel model() const;
  [[nodiscard]] Normal cost_of(const CurveModel& model, std::size_t rung) const;
  [[nodiscard]] std::size_t cheapest(const CurveModel& model) const;
  [[nodiscard]] bool is_measured(std::size_t rung) const { return points_[rung].setting > 0; }
  [[nodiscard]] Watts draw() const { return points_[0].joules / points_[0].seconds; }

  Ladder ladder_;
  Goal goal_;
  bool max_watts_is_draw_;
  std::vector<Point> points_;  ///< By rung.
};

}  // namespace joulemark::detail::inline optimize_folder
