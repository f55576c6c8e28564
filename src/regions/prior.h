#pragma once

#include <array>

#include "regions/solution.h"

namespace joulemark::detail::inline regions_folder {

/// How large a model's terms are taken to be, before the readings decide their signs and sizes.
///
/// Each family has a floor, which is the variance of most of its groups. A group rises above it
/// where the readings demand that, so that one real jump does not make all power seem restless.
class Prior {
 public:
  /// The usual sizes. `model` must outlive it.
  explicit Prior(const FitModel& model);

  /// What carries over from one stretch of a run to the next.
  struct Learned {
    std::array<double, family_count> floors{};
    std::map<std::pair<Family, std::uint64_t>, double> raised;
  };
  [[nodiscard]] Learned learned() const;
  void recall(const Learned& learned);

  /// From now on, the calls of a region that recurs make no difference to the power.
  void ignore_loops();

  /// Whether groups may leave their floors.
  enum class Groups : std::uint8_t { stay, rise };
  /// Moves toward the variances that fit best, until that gains little. Returns the deviance, with
  /// a penalty for unlikely variances.
  double fit(const Response& response, Groups groups, int most_rounds);

  /// For each group.
  [[nodiscard]] const std::vector<double>& variances() const { return variances_; }
  /// The same, but with room for all that the readings merely failed to show. The variances that
  /// fit best give the best figures, and errors that are too small. These give honest errors.
  [[nodiscard]] std::vector<double> widened() const;
  /// The same, but what it ignores stays at zero.
  [[nodiscard]] std::vector<double> widened_without_loops() const;

 private:
  [[nodiscard]] double variance_of(Family family, double size) const;
  [[nodiscard]] double usual(Family family) const;
  [[nodiscard]] double least(Family family) const;
  [[nodiscard]] double floor_of(std::size_t group) const;
  [[nodiscard]] bool ignored(Family family) const;
  [[nodiscard]] double penalty() const;
  void improve(std::span<const Pull> pulls, Groups groups);
  void widen_holes(std::vector<double>& wide) const;

  const FitModel* model_;
  bool ignores_loops_ = false;
  std::array<double, family_count> floors_{};
  std::vector<double> variances_;
};

}  // namespace joulemark::detail::inline regions_folder
