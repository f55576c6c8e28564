#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace joulemark::detail::inline latency_tuning_folder {

/// A figure for each of a request's two latencies.
struct Latencies {
  double first_token = 0;
  double token = 0;
};

/// How much longer each takes at a clock, given as a part of the highest. A prefill is bound by
/// computing, and decoding mostly by memory. It need only be roughly right, since it is applied to
/// latencies that were measured near the present clock.
inline Latencies slowdown_at(double part) {
  const double stretch = 1 / part - 1;
  return {1 + 0.6 * stretch, 1 + 0.4 * stretch};
}

/// How near their targets the latest requests came, at each level of load.
class LatencyHistory {
 public:
  /// `load` is the number of requests in flight. Each ratio is a latency over its target, as it
  /// would have been at the highest clock; 0 without a target.
  void add(double load, Latencies ratios);

  struct Outlook {
    double usual_token = 0;  ///< The median ratio of the time between tokens.
    std::size_t rung = 0;
  };
  /// The last of `parts`, which fall from 1, at which at most `risk` of the requests would miss a
  /// target that they keep at the first. Nothing for a load that it knows too little of.
  [[nodiscard]] std::optional<Outlook> outlook(double load, const std::vector<double>& parts,
                                               double risk) const;

  static int level_of(double load);

 private:
  std::map<int, std::deque<Latencies>> levels_;  ///< Logarithms of the ratios.
};

}  // namespace joulemark::detail::inline latency_tuning_folder
