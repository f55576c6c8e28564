#pragma once

#include <optional>
#include <span>
#include <vector>

namespace joulemark::detail::inline compare_folder {

inline constexpr double usual_confidence = 0.95;

/// What repeated runs gave for one figure.
struct Spread {
  std::size_t count = 0;
  double mean = 0;
  std::optional<double> deviation;  ///< Of one run. It takes two to know.
  double low = 0;
  double high = 0;
};

/// Nothing without values.
std::optional<Spread> spread_of(std::span<const double> values);

/// The t within which Student's distribution holds `confidence`, both tails being outside.
double student_bound(double confidence, double degrees_of_freedom);

/// How one mean stands to another: 0.1 is a tenth more.
struct RelativeChange {
  double value = 0;
  struct Interval {
    double low = 0;
    double high = 0;
  };
  std::optional<Interval> interval;  ///< Empty if nothing tells how much the figures vary.

  [[nodiscard]] bool detectable() const {
    return interval && (interval->low > 0 || interval->high < 0);
  }
};

/// Welch's interval for the logarithm of the ratio of the means. A single run is taken to vary as
/// the other side's do. Nothing unless both means are positive.
std::optional<RelativeChange> change_between(const Spread& from, const Spread& to,
                                             double confidence);

/// The positions of values that lie far from the others, by their median absolute deviation.
std::vector<std::size_t> outliers_in(std::span<const double> values);

/// The change from the first value to the last along their straight line, if chance is unlikely to
/// explain it.
std::optional<double> trend_in(std::span<const double> values);

}  // namespace joulemark::detail::inline compare_folder
