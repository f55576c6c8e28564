#include "regions/posterior.h"

#include <cmath>

namespace joulemark::detail {
namespace {

using Eigen::Index;

/// In deviance: a likelihood ratio of about 50.
constexpr double clear_gain = 8;

/// Cholesky's method, in place, on a matrix laid out as Design::bands. Each finished column is
/// taken off the rows below it, so that no step of the inner loop waits for another.
void factorize(RowMatrix& band) {
  const Index width = band.cols();
  std::vector<double> column(width);
  for (Index row = 0; row < band.rows(); ++row) {
    double& pivot = band(row, width - 1);
    pivot = std::sqrt(std::max(pivot, 1e-300));
    const double inverse = 1 / pivot;
    const Index reach = std::min(band.rows() - row, width);
    for (Index down = 1; down < reach; ++down)
      column[down] = band(row + down, width - 1 - down) *= inverse;
    for (Index down = 1; down < reach; ++down) {
      double* __restrict below = &band(row + down, width - 1 - down);
      const double weight = column[down];
      for (Index k = 1; k <= down; ++k) below[k] -= weight * column[k];
    }
  }
}

/// A logarithm of each would take longer than the rest of a narrow band's fit.
double log_of_product(const auto& factors) {
  double product = 1;
  double logs = 0;
  for (Index i = 0; i < factors.size(); ++i) {
    product *= factors[i];
    if (product <= 1e-100 || product >= 1e100) logs += std::log(std::exchange(product, 1));
  }
  return logs + std::log(product);
}

double log_determinant_of(const Eigen::LLT<Eigen::MatrixXd>& solver) {
  return 2 * solver.matrixLLT().diagonal().array().log().sum();
}

/// Calls `visit(step, piece)` for the pieces that lie within a counter's steps.
template <class Visit>
void for_each_counted(const Design& design, Visit visit) {
  for (const Design::Slot& slot : design.slots) {
    if (slot.first_update >= slot.last_update) continue;
    for (std::uint32_t piece = slot.first_piece; piece < slot.last_piece; ++piece)
      visit(slot.first_update, piece);
  }
}

}  // namespace

template <class Matrix>
void Evidence::whiten(Matrix& rows) const {
  const Index width = factor_.cols();
  const Index count = rows.cols();
  for (Index row = 0; row < rows.rows(); ++row) {
    const double* weights = &factor_(row, width - 1);
    double* own = rows.data() + row * count;
    const double inverse = 1 / weights[0];
    // Sums of a few columns at a time stay in registers.
    const auto solve = [&]<int Columns>(Index first) {
      using Part = Eigen::Array<double, Columns, 1>;
      Part sum = Eigen::Map<Part>(own + first);
      for (Index back = std::min(row, width - 1); back > 0; --back)
        sum -= weights[-back] * Eigen::Map<Part>(own + first - back * count);
      Eigen::Map<Part>(own + first) = sum * inverse;
    };
    Index done = 0;
    for (; done + 8 <= count; done += 8) solve.template operator()<8>(done);
    for (; done + 2 <= count; done += 2) solve.template operator()<2>(done);
    if (done < count) solve.template operator()<1>(done);
  }
}

Evidence::Evidence(const Design& design, const Prior& prior)
    : design_(design), prior_(prior), levels_(design.levels), watts_(design.watts) {
  const auto variance = [&](std::size_t term) { return prior.spreads[term] * prior.spreads[term]; };
  factor_ = variance(fast_drift) * design.bands[fast_drift] +
            variance(slow_drift) * design.bands[slow_drift] +
            variance(own_drift) * design.bands[own_drift] +
            variance(edge_drift) * design.bands[edge_drift];
  factor_.rightCols<1>().array() += variance(Prior::noise);
  factorize(factor_);
  whiten(levels_);
  whiten(watts_);

  precisions_.setConstant(levels_.cols(), 1 / (prior.level * prior.level));
  precisions_[0] = 1 / (prior.mean * prior.mean);
  information_ = levels_.transpose() * levels_;
  solver_.compute(information_ + Eigen::MatrixXd(precisions_.asDiagonal()));
  means_ = solver_.solve(levels_.transpose() * watts_);
  squares_ =
      (watts_ - levels_ * means_).squaredNorm() + means_.dot(precisions_.cwiseProduct(means_));
  log_determinant_ = 2 * log_of_product(factor_.col(factor_.cols() - 1)) +
                     log_determinant_of(solver_) - precisions_.array().log().sum();
}

double Evidence::rescaled_deviance() const {
  const double scale = std::max(misfit(), 0.25);
  return squares_ / scale + static_cast<double>(watts_.size()) * std::log(scale) + log_determinant_;
}

Posterior::Posterior(Evidence evidence, const std::optional<Prior>& plain)
    : fit_(std::move(evidence)) {
  RowMatrix wobble = fit_.design_.level_wobble();
  fit_.whiten(wobble);
  spurious_ = wobble.transpose() * wobble;
  steps_.assign(fit_.design_.pieces.size(), UINT32_MAX);
  for_each_counted(fit_.design_,
                   [&](std::uint32_t step, std::uint32_t piece) { steps_[piece] = step; });
  compute_powers();
  if (!plain) return;
  Evidence other(fit_.design_, *plain);
  if (other.rescaled_deviance() > fit_.deviance() + clear_gain) return;
  full_powers_ = std::exchange(powers_, Posterior(std::move(other)).powers_);
}

void Posterior::compute_powers() {
  choose_levels();
  powers_ = drifts();
  if (fit_.design_.cumulative) limit_overshoot();
  add_levels();
  if (fit_.design_.cumulative) keep_steps();
}

/// A level that the readings barely constrain would soak up whatever happened near its region. So
/// such levels count only if the readings clearly call for them; otherwise those regions get the
/// power of their surroundings. Their errors come from the full model either way.
void Posterior::choose_levels() {
  levels_ = fit_.means_;
  const Index count = levels_.size();
  const Eigen::VectorXd deviations =
      fit_.solver_.solve(Eigen::MatrixXd::Identity(count, count)).diagonal().cwiseSqrt();
  const double vague = 0.05 * fit_.design_.watts.mean();
  Eigen::VectorXd precisions = fit_.precisions_;
  for (Index level = 1; level < count; ++level) {
    if (deviations[level] > vague && std::abs(levels_[level]) < 4 * deviations[level])
      precisions[level] *= 1e4;
  }
  if (precisions == fit_.precisions_) return;

  const Eigen::VectorXd pull = fit_.levels_.transpose() * fit_.watts_;
  const Eigen::LLT<Eigen::MatrixXd> solver(fit_.information_ +
                                           Eigen::MatrixXd(precisions.asDiagonal()));
  const Eigen::VectorXd narrow = solver.solve(pull);
  const double with =
      log_determinant_of(fit_.solver_) - fit_.precisions_.array().log().sum() - pull.dot(levels_);
  const double without =
      log_determinant_of(solver) - precisions.array().log().sum() - pull.dot(narrow);
  if (without - with < clear_gain) levels_ = narrow;
}

std::vector<double> Posterior::drifts() const {
  const Design& design = fit_.design_;
  const RowMatrix& factor = fit_.factor_;
  Eigen::VectorXd weights = fit_.watts_ - fit_.levels_ * levels_;
  for (Index row = weights.size() - 1, width = factor.cols(); row >= 0; --row) {
    weights[row] /= factor(row, width - 1);
    for (Index back = std::min(row, width - 1); back > 0; --back) {
      weights[row - back] -= factor(row, width - 1 - back) * weights[row];
    }
  }
  std::vector<double> heights(design.features.size());
  for (std::size_t index = 0; index < heights.size(); ++index) {
    const Design::Feature& feature = design.features[index];
    const auto column = design.column(index);
    const double spread = fit_.prior_.spreads[feature.kind];
    heights[index] =
        spread * spread * column.dot(weights.segment(feature.first_update, column.size()));
  }
  std::vector<double> result(design.pieces.size());
  for (std::size_t piece = 0; piece < result.size(); ++piece) {
    Design::for_each_feature(design.pieces[piece], [&](std::uint32_t feature, double weight) {
      result[piece] += weight * heights[feature];
    });
  }
  return result;
}

void Posterior::add_levels() {
  const Design& design = fit_.design_;
  std::vector<double> bases;
  for (const Design::State& state : design.states) {
    double& base = bases.emplace_back();
    for (const std::uint32_t level : state.levels) base += levels_[level];
  }
  // No device that is on draws nothing.
  const double least = 0.05 * design.watts.minCoeff() + 1e-6 * design.watts.mean();
  for (std::size_t piece = 0; piece < powers_.size(); ++piece) {
    powers_[piece] = std::max(least, powers_[piece] + bases[design.pieces[piece].state]);
  }
}

std::vector<double> Posterior::step_means() const {
  const Design& design = fit_.design_;
  std::vector<double> means(design.watts.size());
  for_each_counted(design, [&](std::uint32_t step, std::uint32_t piece) {
    means[step] += powers_[piece] * design.pieces[piece].seconds / design.lengths[step];
  });
  return means;
}

/// A smooth curve overshoots next to a jump. So inside each step, drift keeps only as much of its
/// shape as stays between the step's own mean and its neighbors'.
void Posterior::limit_overshoot() {
  const Design& design = fit_.design_;
  const Eigen::VectorXd unexplained = design.watts - design.levels * levels_;
  const std::vector<double> means = step_means();
  std::vector<double> kept(means.size(), 1);
  for_each_counted(design, [&](std::uint32_t step, std::uint32_t piece) {
    const Index first = std::max<Index>(Index{step} - 1, 0);
    const auto around =
        unexplained.segment(first, std::min<Index>(step + 2, unexplained.size()) - first);
    const double swing = powers_[piece] - means[step];
    const double room = (swing > 0 ? around.maxCoeff() : around.minCoeff()) - unexplained[step];
    if (swing != 0) kept[step] = std::min(kept[step], room / swing);
  });
  for_each_counted(design, [&](std::uint32_t step, std::uint32_t piece) {
    powers_[piece] = unexplained[step] + kept[step] * (powers_[piece] - means[step]);
  });
}

void Posterior::keep_steps() {
  const std::vector<double> means = step_means();
  for_each_counted(fit_.design_, [&](std::uint32_t step, std::uint32_t piece) {
    if (means[step] > 0) powers_[piece] *= fit_.design_.watts[step] / means[step];
  });
}

Joules Posterior::joules(const Exposure& exposure) const {
  Joules sum;
  for (const auto& [piece, time] : exposure) sum.value += powers_[piece] * time;
  return sum;
}

/// If a step really ended earlier or later, energy moves between it and the next. That matters
/// where an exposure has more of the one than of the other, and the more the rarer our readings
/// are.
double Posterior::timing_variance(const Exposure& exposure) const {
  const Design& design = fit_.design_;
  if (!design.cumulative) return 0;
  Eigen::VectorXd shares = Eigen::VectorXd::Zero(design.watts.size());
  for (const auto& [piece, time] : exposure) {
    if (const std::uint32_t step = steps_[piece]; step < shares.size())
      shares[step] += time / design.lengths[step];
  }
  double variance = 0;
  for (Index step = 0; step + 1 < shares.size(); ++step) {
    const double moved = std::max(design.watts[step], design.watts[step + 1]) * design.slacks[step];
    variance += std::pow(moved * (shares[step] - shares[step + 1]), 2) / 3;
  }
  return variance;
}

Uncertainty Posterior::uncertainty(const Exposure& exposure) const {
  const Design& design = fit_.design_;
  std::vector<double> on_features(design.features.size());
  Eigen::VectorXd on_levels = Eigen::VectorXd::Zero(levels_.size());
  for (const auto& part : exposure) {
    const Design::Piece& piece = design.pieces[part.first];
    for (const std::uint32_t level : design.states[piece.state].levels)
      on_levels[level] += part.second;
    Design::for_each_feature(piece, [&](std::uint32_t feature, double weight) {
      on_features[feature] += weight * part.second;
    });
  }
  double drift_variance = 0;
  Eigen::VectorXd with_updates = Eigen::VectorXd::Zero(design.watts.size());
  for (std::size_t index = 0; index < on_features.size(); ++index) {
    if (on_features[index] == 0) continue;
    const Design::Feature& feature = design.features[index];
    const double spread = fit_.prior_.spreads[feature.kind];
    const double covariance = spread * spread * on_features[index];
    drift_variance += covariance * on_features[index];
    const auto column = design.column(index);
    with_updates.segment(feature.first_update, column.size()) += covariance * column;
  }
  fit_.whiten(with_updates);
  drift_variance -= with_updates.squaredNorm();

  // What the energy still depends on the levels by, once drift has explained all that it can.
  const Eigen::VectorXd leverage = on_levels - fit_.levels_.transpose() * with_updates;
  const Eigen::VectorXd response = fit_.solver_.solve(leverage);
  const double from_prior = response.dot(fit_.precisions_.cwiseProduct(response));
  // Where a slight shift in time changes the mix as much as anything does, as it does for regions
  // in fixed order, what the readings seem to tell about the levels is an accident of timing.
  const double unaided = fit_.prior_.level * leverage.tail(leverage.size() - 1).norm();
  const double accidental = std::min(unaided, fit_.prior_.level * (spurious_ * response).norm());
  double shrinkage = leverage.dot(fit_.means_ - levels_);
  for (const auto& [piece, time] : exposure) {
    if (!full_powers_.empty()) shrinkage += (full_powers_[piece] - powers_[piece]) * time;
  }
  return {std::max(0.0, drift_variance + leverage.dot(response) - from_prior) +
              shrinkage * shrinkage + timing_variance(exposure),
          std::sqrt(from_prior + accidental * accidental)};
}

}  // namespace joulemark::detail
