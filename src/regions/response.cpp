#include "regions/response.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace joulemark::detail::inline regions_folder {
namespace {

/// Slots end where updates do, apart from rounding.
constexpr double rounding = 1e-9;

/// Integrates all columns over time, on the clock of the marks.
class ColumnSweep {
 public:
  ColumnSweep(const FitModel& model, double ramp)
      : model_(model),
        ramp_(ramp),
        sums_(Eigen::RowVectorXd::Zero(std::ssize(model.columns))),
        ramped_(sums_),
        integrals_(sums_) {}

  /// The integrals up to `time`, which never falls from call to call.
  const Eigen::RowVectorXd& until(double time) {
    if (time <= now_) return integrals_;
    ramp_ > 0 ? advance<true>(time) : advance<false>(time);
    integrals_ = sums_;
    // What a ramp holds back is its time constant times the power that it has reached.
    if (ramp_ > 0) integrals_ -= ramp_ * ramped_;
    add_uneven(time);
    return integrals_;
  }

 private:
  /// Adds what is not spread evenly over the current cell.
  void add_uneven(double time) {
    const FitModel::Makeup& makeup = model_.makeups[model_.cells.role_of[cell_]];
    const Interval cell = model_.cells.interval(cell_);
    if (time <= cell.start || time >= cell.end) return;
    if (makeup.bursts && cell.length() > burst_length) {
      // The sums have each burst spread evenly over its cell.
      const double even = burst_length * (time - cell.start) / cell.length();
      integrals_[*makeup.bursts] += std::min(time - cell.start, burst_length) - even;
      integrals_[*makeup.bursts + 1] += std::max(time - cell.end + burst_length, 0.0) - even;
    }
    if (makeup.shapes == 0) return;
    const double angle = std::numbers::pi * (time - cell.start) / cell.length();
    const double twice_cosine = 2 * std::cos(angle);
    double sine = std::sin(angle);
    double before = 0;
    for (std::uint32_t waves = 1; waves <= makeup.shapes; ++waves) {
      integrals_[makeup.first_shape + waves - 1] +=
          cell.length() * sine / (waves * std::numbers::pi);
      before = std::exchange(sine, twice_cosine * sine - before);
    }
  }

  template <bool Ramps>
  void advance(double time) {
    const auto left = [&](double since) { return Ramps ? std::exp((since - time) / ramp_) : 0; };
    double left_before = left(now_);
    if constexpr (Ramps) ramped_ *= left_before;
    for (;; ++cell_) {
      const bool last = cell_ + 1 == model_.cells.size();
      const double end = last ? time : std::min(time, model_.cells.edges[cell_ + 1]);
      const double length = end - now_;
      const double left_after = left(end);
      model_.for_each_column(cell_, [&](std::uint32_t column, double weight) {
        sums_[column] += weight * length;
        if constexpr (Ramps) ramped_[column] += weight * (left_after - left_before);
      });
      now_ = end;
      left_before = left_after;
      if (end == time) return;
    }
  }

  const FitModel& model_;
  double ramp_;
  double now_ = model_.cells.edges.front() - 10;
  std::size_t cell_ = 0;
  Eigen::RowVectorXd sums_;
  Eigen::RowVectorXd ramped_;
  Eigen::RowVectorXd integrals_;
};

}  // namespace

Response::Response(const FitModel& fitted, const Timing& times)
    : model(fitted), timing(times), watts(std::ssize(fitted.series.updates)) {
  const Series& series = model.series;
  double before = series.mean_watts;
  for (const Update& update : series.updates) {
    watts[std::ssize(ends_)] = update.watts - std::exchange(before, update.watts);
    ends_.push_back(seconds(update.end - series.from));
    starts_.push_back(series.cumulative ? seconds(update.start - series.from)
                                        : ends_.back() - timing.averaging);
  }
  add_terms();
  add_columns();
  for (Eigen::Index i = 0; i < columns.cols(); ++i) {
    if (const double expected = model.columns[i].expected; expected != 0)
      watts -= expected * columns.col(i);
  }
}

/// `first` is the first row of the box before, which saves a search if this one starts later.
void Response::add_box(Interval box, bool lasting, double ramp, std::size_t& first) {
  if (first > 0 && ends_[first - 1] > box.start + rounding) first = 0;
  while (first < ends_.size() && ends_[first] <= box.start + rounding) ++first;
  first_rows_.push_back(static_cast<std::uint32_t>(first));
  // The part of a row's time that a change at `edge` has reached.
  const auto reached = [&](std::size_t row, double edge) {
    const double from = std::max(starts_[row] - edge, 0.0);
    const double to = std::max(ends_[row] - edge, 0.0);
    const double held = ramp > 0 ? ramp * (std::exp(-from / ramp) - std::exp(-to / ramp)) : 0;
    return (to - from - held) / (ends_[row] - starts_[row]);
  };
  const double settled = (lasting ? box.start : box.end) + 5 * ramp - rounding;
  double before = 0;
  for (std::size_t row = first; row < ends_.size(); ++row) {
    if (starts_[row] >= settled) {
      if (lasting || row > first) weights_.push_back((lasting ? 1 : 0) - before);
      return;
    }
    const double part = reached(row, box.start) - (lasting ? 0 : reached(row, box.end));
    weights_.push_back(part - std::exchange(before, part));
  }
}

void Response::add_terms() {
  using enum FitModel::Form;
  const double shift = timing.lag + timing.delay;
  std::size_t first = 0;
  first_rows_.reserve(model.terms.size());
  offsets_.reserve(model.terms.size() + 1);
  weights_.reserve(3 * model.terms.size());
  for (const FitModel::Term& term : model.terms) {
    const std::size_t i = term.index;
    if (term.form == slot_on || term.form == slot) {
      add_box({model.slots[i], model.slots[i + 1]}, term.form == slot_on, 0, first);
    } else if (term.form == cell_on || term.form == cell) {
      const Interval marked = model.cells.interval(i);
      add_box({marked.start + shift, marked.end + shift}, term.form == cell_on, timing.ramp, first);
    } else {
      first_rows_.push_back(term.index);
      const bool moves = term.form == handover;
      // A short average can follow any real spike or jump.
      const double plain =
          term.form == faulty_update && timing.averaging < 4 * model.period ? 0 : 1;
      const double gain = moves ? model.period / (ends_[i] - starts_[i]) : plain;
      const double loss = moves ? model.period / (ends_[i + 1] - starts_[i + 1]) : 0;
      weights_.push_back(gain);
      if (i + 1 < ends_.size()) weights_.push_back(-gain - loss);
      if (moves && i + 2 < ends_.size()) weights_.push_back(loss);
    }
    band = std::max<Eigen::Index>(band, std::ssize(weights_) - offsets_.back());
    offsets_.push_back(static_cast<std::uint32_t>(weights_.size()));
  }
}

void Response::add_columns() {
  columns.setZero(watts.size(), std::ssize(model.columns));
  if (model.columns.empty()) return;
  const double shift = timing.lag + timing.delay;
  ColumnSweep sweep(model, timing.ramp);
  Eigen::Index started = 0;
  for (Eigen::Index row = 0; row < columns.rows(); ++row) {
    for (; started < columns.rows() && starts_[started] <= ends_[row]; ++started)
      columns.row(started) = sweep.until(starts_[started] - shift);
    columns.row(row) =
        (sweep.until(ends_[row] - shift) - columns.row(row)) * (1 / (ends_[row] - starts_[row]));
  }
  for (Eigen::Index row = columns.rows() - 1; row > 0; --row)
    columns.row(row) -= columns.row(row - 1);
}

}  // namespace joulemark::detail::inline regions_folder
