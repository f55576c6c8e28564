#pragma once

#include <deque>

#include "analysis/counter_increments.h"
#include "analysis/excursion_filter.h"

namespace joulemark::detail::inline analysis_folder {

/// What a curve is for. A power reading that trails is moved to the middle of the time that it
/// averages for totals, and stays at its own time for the sensor fit.
enum class Purpose : std::uint8_t { totals, fit };

/// One device's energy over time. This is the only code that integrates or unwraps readings.
///
/// It streams: samples go in, segments come out a little later, and memory stays bounded. It is
/// a plain value, so a copy can be finished to look at a run that is still going.
class EnergyCurve {
 public:
  /// Whether the device has what `basis` needs.
  static bool possible(const Header& header, std::size_t device, Basis basis);

  /// With the counter as the basis, power readings stand in wherever it fails.
  EnergyCurve(const Header& header, std::size_t device, Basis basis,
              Purpose purpose = Purpose::totals);

  /// Takes a sample of any of the device's channels, and appends the segments that it completes.
  void add(const Channel& channel, const Sample& sample, Segments& out);
  void end_at(Nanos run_end);
  void finish(Nanos run_end, Segments& out);

  [[nodiscard]] Basis basis() const { return basis_; }
  [[nodiscard]] const Incidents& incidents() const { return incidents_; }

 private:
  struct Point {
    Nanos time{};
    double value = 0;
  };

  void add_power(const Channel& channel, const Sample& sample, Segments& out);
  void end_readings(Segments& out);
  void add_usage(const Channel& channel, const Sample& sample, Segments& out);
  void add_stated(const Channel& channel, const Sample& sample, Segments& out);
  void merge_increments(Segments& out);
  [[nodiscard]] bool stalled(const Segment& increment) const;
  void bridge_until(Nanos time, Segments& out);

  Basis basis_;
  bool stated_;
  bool bridges_false_readings_;  ///< A log has no other sensor to stand in for them.
  Watts ceiling_;
  /// Readings further apart than this say nothing about the time between them.
  Nanos longest_silence_;
  Incidents incidents_;
  std::optional<Point> previous_;  ///< The last power or usage reading.
  std::optional<float> busy_;

  Quantity power_;          ///< The readings that it uses.
  Nanos earlier_{};         ///< By how much they are moved.
  Nanos readings_since_{};  ///< The first of those without a gap between them.

  std::optional<ExcursionFilter> filter_;
  std::optional<CounterIncrements> counter_;
  Segments increments_;
  std::deque<Segment> reserve_;  ///< Integrated power that no counter step has yet covered.
  Nanos emitted_until_ = Nanos::min();

  Watts idle_;
  Watts full_;
  double bend_ = 1;
  Quantity usage_ = Quantity::busy_time;  ///< The channel that drives an estimate.
  double busy_carried_ = 0;
};

}  // namespace joulemark::detail::inline analysis_folder
