#include "regions/fitted_power.h"

#include <array>
#include <numeric>

namespace joulemark::detail::inline regions_folder {
namespace {

using enum FitModel::Form;

/// The local terms' power in each of `count` slots or cells.
std::vector<double> local_watts(const FitModel& model, const TermValues& sizes, std::size_t count,
                                FitModel::Form onward, FitModel::Form within) {
  std::vector<double> watts(count + 1);
  for (std::size_t i = 0; i < model.terms.size(); ++i) {
    const FitModel::Term& term = model.terms[i];
    if (term.form == onward || term.form == within) watts[term.index] += sizes.terms[i];
    if (term.form == within) watts[term.index + 1] -= sizes.terms[i];
  }
  watts.pop_back();
  std::partial_sum(watts.begin(), watts.end(), watts.begin());
  return watts;
}

/// Reshapes the power within each step of a counter, and keeps its energy. A linear fit smears a
/// jump and overshoots beside it. But a step that lies between two steady powers most likely holds
/// a jump from one to the other, and its mean says when.
void sharpen(std::vector<double>& watts, Eigen::Index slots) {
  Eigen::Map<Eigen::ArrayXXd> updates(watts.data(), slots, std::ssize(watts) / slots);
  Eigen::ArrayXd means = updates.colwise().mean();
  // No reading follows the last step. If it holds a jump, that most likely leads toward a power
  // that has been seen.
  const Eigen::Index last = means.size() - 2;
  const double beyond = last < 1 || means[last] > means[last - 1] ? means.head(last + 1).maxCoeff()
                                                                  : means.head(last + 1).minCoeff();
  means[last + 1] = means[last] + 0.7 * (beyond - means[last]);
  const auto mean = [&](Eigen::Index i) {
    return means[std::clamp<Eigen::Index>(i, 0, means.size() - 1)];
  };
  const Eigen::ArrayXd ends = Eigen::ArrayXd::LinSpaced(slots, 1, static_cast<double>(slots));
  for (Eigen::Index i = 0; i <= last; ++i) {
    const double before = mean(i) - mean(i - 1);
    const double after = mean(i + 1) - mean(i);
    updates.col(i) = mean(i);
    if (before * after <= 0) continue;
    const double jump = before + after;
    const double unrest = std::abs(mean(i - 1) - mean(i - 2)) + std::abs(mean(i + 2) - mean(i + 1));
    const double sureness = std::max(1 - unrest / std::abs(jump), 0.25);
    const Eigen::ArrayXd past =
        (ends - after / jump * static_cast<double>(slots)).max(0.0).min(1.0);
    updates.col(i) += sureness * (jump * past - before);
  }
}

std::vector<double> slot_watts(const FitModel& model, const TermValues& sizes) {
  std::vector<double> watts = local_watts(model, sizes, model.slots.size() - 1, slot_on, slot);
  if (model.series.cumulative && model.slots_per_update > 1) sharpen(watts, model.slots_per_update);
  return watts;
}

std::vector<double> cell_watts(const FitModel& model, const TermValues& sizes) {
  std::vector<double> watts = local_watts(model, sizes, model.cells.size(), cell_on, cell);
  for (std::size_t index = 0; index < watts.size(); ++index) {
    watts[index] += model.series.mean_watts;
    model.for_each_column(index, [&](std::uint32_t column, double weight) {
      watts[index] += weight * sizes.columns[column];
    });
  }
  return watts;
}

/// Calls `visit(step, seconds)` for what the intervals, each moved `later`, have in each step.
template <class Visit>
void for_each_overlap(std::span<const double> edges, std::span<const Interval> intervals,
                      double later, Visit visit) {
  std::size_t step = 0;
  for (const Interval& interval : intervals) {
    double time = interval.start + later;
    const double end = interval.end + later;
    for (step = step_at(edges, time, step); step + 2 < edges.size() && edges[step + 1] < end;
         ++step) {
      visit(step, edges[step + 1] - time);
      time = edges[step + 1];
    }
    visit(step, end - time);
  }
}

}  // namespace

FittedPower::FittedPower(const FitModel& model, const Timing& timing, const TermValues& sizes)
    : model_(model),
      timing_(timing),
      by_slot_(model.slots, slot_watts(model, sizes)),
      by_cell_(model.cells.edges, cell_watts(model, sizes)) {
  if (timing.ramp == 0) return;
  double reached = by_cell_.height(0);
  for (std::size_t index = 0; index < model.cells.size(); ++index) {
    const double asked = by_cell_.height(index);
    reached_.push_back(reached);
    reached =
        asked + (reached - asked) * std::exp(-model.cells.interval(index).length() / timing.ramp);
  }
}

double FittedPower::joules_until(double time, Cursor& cursor) const {
  const double marked = time - timing_.delay;
  const double joules =
      by_slot_.until(time + timing_.lag, cursor.slot) + by_cell_.until(marked, cursor.cell);
  if (timing_.ramp == 0) return joules;
  const double since = std::max(marked - model_.cells.edges[cursor.cell], 0.0);
  const double asked = by_cell_.height(cursor.cell);
  return joules -
         timing_.ramp * (asked + (reached_[cursor.cell] - asked) * std::exp(-since / timing_.ramp));
}

double FittedPower::joules(std::span<const Interval> intervals, double later) const {
  Cursor cursor;
  double sum = 0;
  for (const Interval& interval : intervals) {
    sum -= joules_until(interval.start + later, cursor);
    sum += joules_until(interval.end + later, cursor);
  }
  return sum;
}

TermValues exposure(const FitModel& model, const Timing& timing,
                    std::span<const Interval> intervals) {
  TermValues weights{std::vector<double>(model.terms.size()),
                     Eigen::VectorXd::Zero(std::ssize(model.columns))};
  // The seconds that lie before each edge.
  std::vector<double> by_slot(model.slots.size());
  for_each_overlap(model.slots, intervals, timing.lag,
                   [&](std::size_t index, double time) { by_slot[index + 1] += time; });
  std::partial_sum(by_slot.begin(), by_slot.end(), by_slot.begin());

  // Three delays stand in for a ramp: the means of its thirds, in time constants.
  constexpr std::array thirds{0.19, 0.71, 2.1};
  const auto delays = std::span(thirds).first(timing.ramp > 0 ? 3 : 1);

  // Only few cells have a term, so they are looked up in the intervals.
  std::vector<double> edges;
  std::vector<double> open;
  for (const Interval& interval : intervals) {
    edges.insert(edges.end(), {interval.start - timing.delay, interval.end - timing.delay});
    open.insert(open.end(), {1, 0});
  }
  edges.push_back(edges.back() + 1);
  const Stairs by_time(edges, std::move(open));
  std::size_t near = 0;
  const auto before_cell = [&](std::size_t index) {
    double sum = 0;
    for (const double delay : delays) {
      const double edge = model.cells.edges[index] + delay * timing.ramp;
      sum += by_time.until(std::max(edge, edges.front()), near);
    }
    return sum / static_cast<double>(delays.size());
  };
  for (std::size_t i = 0; i < model.terms.size(); ++i) {
    const auto [form, index, group, scale] = model.terms[i];
    if (form == slot_on || form == slot) {
      weights.terms[i] = (form == slot ? by_slot[index + 1] : by_slot.back()) - by_slot[index];
    } else if (form == cell_on || form == cell) {
      const double before = before_cell(index);
      weights.terms[i] = (form == cell ? before_cell(index + 1) : by_slot.back()) - before;
    }
  }

  for (const double delay : delays) {
    for_each_overlap(model.cells.edges, intervals, -timing.delay - delay * timing.ramp,
                     [&](std::size_t index, double time) {
                       model.for_each_column(index, [&](std::uint32_t column, double weight) {
                         weights.columns[column] += weight * time;
                       });
                     });
  }
  weights.columns /= static_cast<double>(delays.size());
  return weights;
}

}  // namespace joulemark::detail::inline regions_folder
