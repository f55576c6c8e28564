#pragma once

#include "analysis/segment.h"
#include "base/time.h"

namespace joulemark::detail::inline analysis_folder {

/// Watches for a moment of steady power in which a counter and the power readings agree.
///
/// Blind readings under a load that is in step with them look just like a counter that counts too
/// much or too little. But such a counter would be wrong at all times, unless reads lower it, which
/// the sampler finds out.
class Agreement {
 public:
  /// Takes the segments of each curve in order. The counter's may come some seconds late.
  void add(Basis basis, const Segments& segments);
  [[nodiscard]] bool seen() const { return seen_; }

 private:
  struct Steady {
    Nanos start{};
    Nanos end{};
    Watts watts;
    /// By the counter, within it.
    Joules counted;
    Nanos covered{};
  };

  void add_reading(const Segment& segment);
  void add_count(const Segment& segment);

  std::vector<Steady> steady_;  ///< The latest few. Only the last may be short.
  bool seen_ = false;
};

}  // namespace joulemark::detail::inline analysis_folder
