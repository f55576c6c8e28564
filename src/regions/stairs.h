#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace joulemark::detail::inline regions_folder {

/// A stretch of time, in seconds from the start of a fit's readings.
struct Interval {
  double start = 0;
  double end = 0;

  [[nodiscard]] double length() const { return end - start; }
};

/// The index of the last edge at or before `time`, kept within the steps that the edges bound.
/// It is quickest when `near` is the answer for a slightly earlier time.
inline std::size_t step_at(std::span<const double> edges, double time, std::size_t near) {
  const std::size_t last = edges.size() - 2;
  if (edges[near] <= time) {
    for (const std::size_t limit = near + 8; near < limit; ++near) {
      if (near == last || time < edges[near + 1]) return near;
    }
  }
  return std::upper_bound(edges.begin() + 1, edges.end() - 1, time) - edges.begin() - 1;
}

/// A function of time that is constant between its edges. The outer steps go on without end.
class Stairs {
 public:
  /// `edges` has one more than `heights`, and must outlive it.
  Stairs(std::span<const double> edges, std::vector<double> heights)
      : edges_(edges), heights_(std::move(heights)), sums_(heights_.size()) {
    for (std::size_t step = 1; step < sums_.size(); ++step)
      sums_[step] = sums_[step - 1] + heights_[step - 1] * (edges[step] - edges[step - 1]);
  }

  /// The integral from the first edge. `step` is as `near` in step_at, and is updated.
  [[nodiscard]] double until(double time, std::size_t& step) const {
    step = step_at(edges_, time, step);
    return sums_[step] + heights_[step] * (time - edges_[step]);
  }
  [[nodiscard]] double height(std::size_t step) const { return heights_[step]; }

 private:
  std::span<const double> edges_;
  std::vector<double> heights_;
  std::vector<double> sums_;
};

}  // namespace joulemark::detail::inline regions_folder
