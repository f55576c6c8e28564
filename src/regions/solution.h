#pragma once

#include <Eigen/Cholesky>

#include "regions/response.h"
#include "regions/uncertainty.h"

namespace joulemark::detail::inline regions_folder {

/// A number for each local term and each column of a model.
struct TermValues {
  std::vector<double> terms;
  Eigen::VectorXd columns;
};

/// What the readings say of a group's variance. It fits them best when the two are equal.
struct Pull {
  double up = 0;
  double down = 0;
};

/// What the readings say of the terms' sizes, if each is normal with its group's variance.
class Solution {
 public:
  /// `response` must outlive it.
  Solution(const Response& response, std::span<const double> group_variances);

  /// Minus twice the log of the readings' likelihood, up to a constant.
  [[nodiscard]] double deviance() const { return squares_ + log_determinant_; }
  /// About 1 if the terms are as large as their variances say; 4 if twice as large.
  [[nodiscard]] double misfit() const { return squares_ / static_cast<double>(rest_.size()); }

  /// Whether the rows, or any one of them, are far from what the variances lead one to expect.
  [[nodiscard]] bool surprising() const {
    return std::abs(std::log(misfit())) > 0.5 || rest_.lpNorm<Eigen::Infinity>() > 4.5;
  }

  /// The terms' most likely sizes.
  [[nodiscard]] TermValues sizes() const;
  /// The error of the sum of the terms' sizes, each times its weight.
  [[nodiscard]] Uncertainty uncertainty(const TermValues& weights) const;
  /// For each group.
  [[nodiscard]] std::vector<Pull> pulls() const;

 private:
  void factorize();
  /// With L Lᵀ the rows' covariance from local terms, these solve L x = b and Lᵀ x = b in place.
  template <class Matrix>
  void forward(Matrix& rows) const;
  template <class Matrix>
  void backward(Matrix& rows) const;
  [[nodiscard]] RowMatrix inverse_band() const;

  const Response& response_;
  std::vector<double> variances_;  ///< Of the local terms.
  Eigen::VectorXd spreads_;        ///< The standard deviations of the columns.
  RowMatrix factor_;               ///< Row i holds column i of L, from the diagonal down.
  RowMatrix columns_;              ///< Times their spreads, and solved forward.
  Eigen::LLT<Eigen::MatrixXd> information_;
  Eigen::VectorXd levels_;  ///< The columns' sizes, in parts of their spreads.
  Eigen::VectorXd rest_;    ///< What they leave of the rows, solved forward.
  double squares_ = 0;
  double log_determinant_ = 0;
};

}  // namespace joulemark::detail::inline regions_folder
