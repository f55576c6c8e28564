#pragma once

#include <Eigen/Core>

#include "regions/fit_model.h"

namespace joulemark::detail::inline regions_folder {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// How marks, power and updates follow one another, in seconds.
struct Timing {
  double averaging = 0;  ///< What a power reading averages. A counter's step says so itself.
  double lag = 0;        ///< From the end of that time to the recovered update.
  double delay = 0;      ///< From a mark to the change of power that goes with it.
  double ramp = 0;       ///< The time constant of that change.
};

/// What each term of a model does to the updates, under one timing.
///
/// A row is the change from one update to the next, and the first is the update itself. That way a
/// lasting change of power touches only a few rows.
class Response {
 public:
  /// `fitted` must outlive it.
  Response(const FitModel& fitted, const Timing& times);

  /// A term's weights in the rows from `first_row(term)` on.
  [[nodiscard]] std::span<const double> weights(std::size_t term) const {
    return std::span(weights_).subspan(offsets_[term], offsets_[term + 1] - offsets_[term]);
  }
  [[nodiscard]] Eigen::Index first_row(std::size_t term) const { return first_rows_[term]; }

  const FitModel& model;
  Timing timing;
  Eigen::VectorXd watts;  ///< What was read beyond what the model expects, in rows.
  RowMatrix columns;
  Eigen::Index band = 1;  ///< The most rows that one term touches.

 private:
  void add_box(Interval box, bool lasting, double ramp, std::size_t& first);
  void add_terms();
  void add_columns();

  /// What each update averages, on the clock of the updates.
  std::vector<double> starts_;
  std::vector<double> ends_;
  std::vector<double> weights_;
  std::vector<std::uint32_t> offsets_{0};
  std::vector<std::uint32_t> first_rows_;
};

}  // namespace joulemark::detail::inline regions_folder
