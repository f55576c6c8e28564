#pragma once

#include <deque>

#include "analysis/energy_curve.h"

namespace joulemark::detail {

/// The latest stretch of one curve of a live run, and the sum of all before it.
class History {
 public:
  static constexpr Nanos kept = 60s;

  struct Cumulative {
    Joules joules;
    Nanos covered{};
  };

  explicit History(EnergyCurve curve) : curve_(std::move(curve)) {}

  void add(const Channel& channel, const Sample& sample);
  void end_at(Nanos run_end) { curve_.end_at(run_end); }

  [[nodiscard]] Method basis() const { return curve_.basis(); }
  /// Segments up to here will not change.
  [[nodiscard]] Nanos settled_until() const { return recent_.empty() ? 0ns : recent_.back().end; }
  /// The segments that touch a stretch. If the settled ones end before `needed`, what the curve
  /// would say if the run ended now is added.
  [[nodiscard]] Segments between(Nanos from, Nanos to, Nanos needed) const;
  /// The sums up to a time that is still kept.
  [[nodiscard]] Cumulative until(Nanos time) const;

 private:
  EnergyCurve curve_;
  std::deque<Segment> recent_;
  Cumulative dropped_;
  Segments scratch_;
};

}  // namespace joulemark::detail
