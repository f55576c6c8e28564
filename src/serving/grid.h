#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace joulemark::detail::inline serving_folder {

// Requests are split on a grid of equal bins, so that the cost is linear in their number and in
// their time. Times in this folder are plain seconds, and powers plain watts.

using PerBin = std::vector<double>;

struct Grid {
  double begin = 0;
  double width = 1;
  std::size_t size = 0;

  [[nodiscard]] double time(double bins) const { return begin + bins * width; }
  [[nodiscard]] double end() const { return time(static_cast<double>(size)); }
  [[nodiscard]] double middle(std::size_t bin) const {
    return time(static_cast<double>(bin) + 0.5);
  }
  /// In bins, from 0 to `size`.
  [[nodiscard]] double place(double time) const {
    return std::clamp((time - begin) / width, 0.0, static_cast<double>(size));
  }
};

/// Sums rates that each hold for a stretch of time, at a cost that does not depend on its length.
class RateSum {
 public:
  explicit RateSum(const Grid& grid) : grid_(grid), changes_(grid.size + 2) {}

  void add(double from, double to, double rate) {
    if (to <= from) return;
    change(from, rate);
    change(to, -rate);
    highest_ = std::max(highest_, rate);
  }

  /// The mean of each bin.
  [[nodiscard]] PerBin means() && {
    changes_.resize(grid_.size);
    double level = 0;
    // Rounding leaves a trace of the rates that have ended.
    for (double& change : changes_) change = (level += change) > 1e-11 * highest_ ? level : 0;
    return std::move(changes_);
  }

 private:
  void change(double time, double by) {
    const double place = grid_.place(time);
    const auto bin = static_cast<std::size_t>(place);
    const double late = place - static_cast<double>(bin);
    changes_[bin] += by * (1 - late);
    changes_[bin + 1] += by * late;
  }

  Grid grid_;
  PerBin changes_;
  double highest_ = 0;
};

/// Integrates a rate over any stretch of time. Outside the grid, it is zero.
class Integral {
 public:
  Integral() = default;
  template <class Rate>
  Integral(const Grid& grid, Rate rate_in_bin) : grid_(grid), sums_(grid.size + 2) {
    for (std::size_t bin = 0; bin < grid.size; ++bin)
      sums_[bin + 1] = sums_[bin] + rate_in_bin(bin) * grid.width;
  }
  Integral(const Grid& grid, const PerBin& rates)
      : Integral(grid, [&](std::size_t bin) { return rates[bin]; }) {}

  double operator()(double from, double to) const { return std::max(until(to) - until(from), 0.0); }
  [[nodiscard]] double mean(double middle, double width) const {
    return (*this)(middle - width / 2, middle + width / 2) / width;
  }

 private:
  [[nodiscard]] double until(double time) const {
    const double place = grid_.place(time);
    const auto bin = static_cast<std::size_t>(place);
    return sums_[bin] + (place - static_cast<double>(bin)) * (sums_[bin + 1] - sums_[bin]);
  }

  Grid grid_;
  PerBin sums_ = PerBin(2);
};

}  // namespace joulemark::detail::inline serving_folder
