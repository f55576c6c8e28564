#include "regions/solution.h"

#include <numeric>

namespace joulemark::detail::inline regions_folder {
namespace {

using Eigen::Index;

double weighted(const Response& response, std::size_t term, const Eigen::VectorXd& rows) {
  const auto weights = response.weights(term);
  return std::inner_product(weights.begin(), weights.end(), rows.data() + response.first_row(term),
                            0.0);
}

}  // namespace

template <class Matrix>
void Solution::forward(Matrix& rows) const {
  for (Index i = 0; i < rows.rows(); ++i) {
    rows.row(i) *= 1 / factor_(i, 0);
    for (Index d = 1; d < std::min(factor_.cols(), rows.rows() - i); ++d) {
      if (factor_(i, d) != 0) rows.row(i + d) -= factor_(i, d) * rows.row(i);
    }
  }
}

template <class Matrix>
void Solution::backward(Matrix& rows) const {
  for (Index i = rows.rows(); i-- > 0;) {
    for (Index d = 1; d < std::min(factor_.cols(), rows.rows() - i); ++d) {
      if (factor_(i, d) != 0) rows.row(i) -= factor_(i, d) * rows.row(i + d);
    }
    rows.row(i) *= 1 / factor_(i, 0);
  }
}

Solution::Solution(const Response& response, std::span<const double> group_variances)
    : response_(response), spreads_(response.columns.cols()), rest_(response.watts) {
  const FitModel& model = response.model;
  variances_.reserve(model.terms.size());
  for (const FitModel::Term& term : model.terms)
    variances_.push_back(term.scale * group_variances[term.group]);
  for (Index i = 0; i < spreads_.size(); ++i)
    spreads_[i] = std::sqrt(model.columns[i].scale * group_variances[model.columns[i].group]);
  factorize();
  columns_ = response.columns * spreads_.asDiagonal();
  forward(columns_);
  forward(rest_);
  Eigen::MatrixXd information = Eigen::MatrixXd::Identity(spreads_.size(), spreads_.size());
  if (spreads_.size() > 0)
    information.selfadjointView<Eigen::Lower>().rankUpdate(columns_.transpose());
  information_.compute(information);
  levels_ = information_.solve(columns_.transpose() * rest_);
  rest_ -= columns_ * levels_;
  squares_ = rest_.squaredNorm() + levels_.squaredNorm();
  log_determinant_ = 2 * (factor_.col(0).array().log().sum() +
                          information_.matrixLLT().diagonal().array().log().sum());
}

void Solution::factorize() {
  const Index rows = rest_.size();
  factor_.setZero(rows, response_.band);
  for (std::size_t term = 0; term < variances_.size(); ++term) {
    const auto weights = response_.weights(term);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double part = variances_[term] * weights[i];
      double* row = &factor_(response_.first_row(term) + static_cast<Index>(i), 0);
      for (std::size_t j = i; j < weights.size(); ++j) row[j - i] += part * weights[j];
    }
  }
  const Eigen::VectorXd least = factor_.col(0) * 1e-13;  // Against rounding.
  for (Index i = 0; i < rows; ++i) {
    const double pivot = std::sqrt(std::max(factor_(i, 0), least[i]));
    Index width = std::min(factor_.cols(), rows - i);
    while (width > 1 && factor_(i, width - 1) == 0) --width;
    double* row = &factor_(i, 0);
    row[0] = pivot;
    for (Index d = 1; d < width; ++d) row[d] /= pivot;
    for (Index d = 1; d < width; ++d) {
      double* below = &factor_(i + d, 0);
      for (Index e = d; e < width; ++e) below[e - d] -= row[d] * row[e];
    }
  }
}

TermValues Solution::sizes() const {
  Eigen::VectorXd rows = rest_;
  backward(rows);
  TermValues sizes{variances_, levels_.cwiseProduct(spreads_)};
  for (Index i = 0; i < spreads_.size(); ++i)
    sizes.columns[i] += response_.model.columns[i].expected;
  for (std::size_t term = 0; term < variances_.size(); ++term)
    sizes.terms[term] *= weighted(response_, term, rows);
  return sizes;
}

Uncertainty Solution::uncertainty(const TermValues& weights) const {
  double variance = 0;
  Eigen::VectorXd rows = Eigen::VectorXd::Zero(rest_.size());
  for (std::size_t term = 0; term < variances_.size(); ++term) {
    const double part = variances_[term] * weights.terms[term];
    if (part == 0) continue;
    variance += part * weights.terms[term];
    Index row = response_.first_row(term);
    for (const double weight : response_.weights(term)) rows[row++] += part * weight;
  }
  forward(rows);
  const Eigen::VectorXd unseen =
      weights.columns.cwiseProduct(spreads_) - columns_.transpose() * rows;
  // Where the readings say little about a column, every fit leans the same way.
  const Eigen::VectorXd leaning = information_.solve(unseen);
  variance += unseen.dot(leaning) - rows.squaredNorm() - leaning.squaredNorm();
  return {std::max(variance, 0.0), leaning.norm()};
}

/// The inverse of the rows' covariance within the band, laid out as `factor_`.
RowMatrix Solution::inverse_band() const {
  const Index rows = rest_.size();
  RowMatrix inverse = RowMatrix::Zero(rows, factor_.cols());
  // Takahashi's recurrence needs no entry from outside the band.
  for (Index i = rows; i-- > 0;) {
    const Index width = std::min(factor_.cols(), rows - i);
    const double* factor = &factor_(i, 0);
    double* row = &inverse(i, 0);
    for (Index d = 1; d < width; ++d) {
      const double* below = &inverse(i + d, 0);
      double sum = factor[d] * below[0];
      for (Index e = d + 1; e < width; ++e) {
        sum += factor[e] * below[e - d];
        row[e] -= factor[d] * below[e - d];
      }
      row[d] = (row[d] - sum) / factor[0];
    }
    row[0] =
        (1 / factor[0] - std::inner_product(factor + 1, factor + width, row + 1, 0.0)) / factor[0];
  }
  if (spreads_.size() == 0) return inverse;
  RowMatrix explained = information_.matrixL().solve(columns_.transpose()).transpose();
  backward(explained);
  for (Index i = 0; i < rows; ++i) {
    for (Index d = 0; d < std::min(factor_.cols(), rows - i); ++d)
      inverse(i, d) -= explained.row(i).dot(explained.row(i + d));
  }
  return inverse;
}

std::vector<Pull> Solution::pulls() const {
  const FitModel& model = response_.model;
  std::vector<Pull> pulls(model.groups.size());
  Eigen::VectorXd rows = rest_;
  backward(rows);
  const RowMatrix inverse = inverse_band();
  for (std::size_t term = 0; term < variances_.size(); ++term) {
    const auto weights = response_.weights(term);
    double seen = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double* row = &inverse(response_.first_row(term) + static_cast<Index>(i), 0);
      double sum = row[0] * weights[i] / 2;
      for (std::size_t j = i + 1; j < weights.size(); ++j) sum += row[j - i] * weights[j];
      seen += 2 * sum * weights[i];
    }
    Pull& pull = pulls[model.terms[term].group];
    pull.up += variances_[term] * std::pow(weighted(response_, term, rows), 2);
    pull.down += variances_[term] * std::max(seen, 0.0);
  }
  const Eigen::VectorXd left =
      information_.solve(Eigen::MatrixXd::Identity(spreads_.size(), spreads_.size())).diagonal();
  for (Index i = 0; i < spreads_.size(); ++i) {
    Pull& pull = pulls[model.columns[i].group];
    pull.up += levels_[i] * levels_[i];
    pull.down += std::max(1 - left[i], 0.0);
  }
  return pulls;
}

}  // namespace joulemark::detail::inline regions_folder
