#pragma once

#include <deque>

#include "analysis/energy_curve.h"
#include "regions/sensor_traits.h"

namespace joulemark::detail::inline meter_folder {

/// The latest stretch of one curve of a live run, and the sum of all before it.
class History {
 public:
  static constexpr Nanos kept = 60s;

  struct Cumulative {
    Joules joules;
    Nanos covered{};
    double variance = 0;  ///< From holes in the power readings.
    Nanos step{};         ///< The length of the segment that the sums end in.
  };

  History(const Header& header, std::size_t device, Basis basis)
      : curve_(header, device, basis, Purpose::fit),
        traits_(SensorTraits::of(header, device, basis)) {}

  void add(const Channel& channel, const Sample& sample);
  void end_at(Nanos run_end) { curve_.end_at(run_end); }

  [[nodiscard]] Basis basis() const { return curve_.basis(); }
  [[nodiscard]] const SensorTraits& traits() const { return traits_; }
  /// Segments up to here will not change.
  [[nodiscard]] Nanos settled_until() const { return recent_.empty() ? 0ns : recent_.back().end; }
  /// The segments that touch a stretch. If the settled ones end before `needed`, what the curve
  /// would say if the run ended now is added.
  [[nodiscard]] Segments between(Nanos from, Nanos to, Nanos needed) const;
  /// The sums up to a time that is still kept.
  [[nodiscard]] Cumulative until(Nanos time) const;

 private:
  void count(const Segment& segment, Nanos until, Cumulative& sum) const;

  EnergyCurve curve_;
  SensorTraits traits_;
  std::deque<Segment> recent_;
  std::deque<Cumulative> sums_{{}};  ///< Before each of those, and after the last.
  Segments scratch_;
};

}  // namespace joulemark::detail::inline meter_folder
