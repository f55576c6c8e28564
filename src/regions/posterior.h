#pragma once

#include <Eigen/Cholesky>

#include "regions/design.h"

namespace joulemark::detail {

/// Standard deviations, in watts, of the model's terms before any reading is seen.
struct Prior {
  double mean = 0;
  double level = 0;
  /// For each DriftKind, and then the sensor's noise.
  std::array<double, drift_kinds + 1> spreads{};

  static constexpr std::size_t noise = drift_kinds;
};

/// The error of an energy, split by how it adds up over separate fits.
struct Uncertainty {
  double variance = 0;  ///< From noise and drift, which average out.
  double bias = 0;      ///< From what the readings cannot tell at all, which does not.

  Uncertainty& operator+=(const Uncertainty& other) {
    variance += other.variance;
    bias += other.bias;
    return *this;
  }
  [[nodiscard]] Joules total() const { return {std::sqrt(variance + bias * bias)}; }
};

/// How well a design and a prior explain the readings. This is the cheap half of a fit.
class Evidence {
 public:
  /// `design` must outlive it.
  Evidence(const Design& design, const Prior& prior);

  /// Minus twice the log of the marginal likelihood, up to a constant.
  [[nodiscard]] double deviance() const { return squares_ + log_determinant_; }
  /// About 1 if drift and noise are as large as the prior says; 4 if twice as large.
  [[nodiscard]] double misfit() const {
    return squares_ / static_cast<double>(design_.watts.size());
  }
  /// The deviance if the whole prior were scaled to fit.
  [[nodiscard]] double rescaled_deviance() const;

 private:
  friend class Posterior;

  /// Solves L x = b in place, where L Lᵀ is the covariance of drift and noise.
  template <class Matrix>
  void whiten(Matrix& rows) const;

  const Design& design_;
  Prior prior_;
  RowMatrix factor_;  ///< L, laid out as Design::bands.
  RowMatrix levels_;  ///< Whitened, as is the next.
  Eigen::VectorXd watts_;
  Eigen::VectorXd precisions_;  ///< Of the levels, from the prior alone.
  Eigen::MatrixXd information_;
  Eigen::LLT<Eigen::MatrixXd> solver_;
  Eigen::VectorXd means_;
  double squares_ = 0;
  double log_determinant_ = 0;
};

/// The power of every piece of a design, given the readings. None is negative, and each step of a
/// counter keeps its energy.
class Posterior {
 public:
  /// `plain` is a prior in which regions make no difference. Unless the readings clearly speak
  /// against it, powers come from that one, so that unrelated changes are not pinned on regions.
  /// Errors always come from the full model.
  explicit Posterior(Evidence evidence, const std::optional<Prior>& plain = std::nullopt);

  [[nodiscard]] double watts(std::uint32_t piece) const { return powers_[piece]; }
  [[nodiscard]] Joules joules(const Exposure& exposure) const;
  [[nodiscard]] Uncertainty uncertainty(const Exposure& exposure) const;

 private:
  void compute_powers();
  void choose_levels();
  [[nodiscard]] std::vector<double> drifts() const;
  [[nodiscard]] std::vector<double> step_means() const;
  [[nodiscard]] double timing_variance(const Exposure& exposure) const;
  void limit_overshoot();
  void add_levels();
  void keep_steps();

  Evidence fit_;
  Eigen::MatrixXd
      spurious_;  ///< The information about the levels that timing errors alone would give.
  Eigen::VectorXd levels_;
  std::vector<std::uint32_t>
      steps_;  ///< For each piece, the counter's step that it lies in, if any.
  std::vector<double> powers_;
  std::vector<double> full_powers_;  ///< Empty unless `powers_` are the plain prior's.
};

}  // namespace joulemark::detail
