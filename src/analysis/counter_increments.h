#pragma once

#include "analysis/segment.h"

namespace joulemark::detail::inline analysis_folder {

/// Turns the readings of an energy counter into one segment for each of its updates.
///
/// It emits nothing for time that the counter cannot vouch for: across a reset, a loss, an
/// impossible jump, a freeze, or a silence long enough to hide a wrap.
class CounterIncrements {
 public:
  CounterIncrements(const Channel& channel, const DeviceInfo& device, Nanos run_begin);

  void add(const Sample& sample, Segments& out, Incidents& incidents);
  void end_at(Nanos run_end) { run_end_ = run_end; }
  void finish(Segments& out, const Incidents& incidents);

  /// No live counter of a whole chip stands still for this long.
  static constexpr Nanos stall = 2s;

 private:
  /// The counter's latest value, and when it took that value.
  struct Anchor {
    std::int64_t value = 0;
    Nanos time{};
    bool first = true;  ///< It was seen at `time`, but may be older.
  };

  [[nodiscard]] Nanos snapped(Nanos time) const;
  std::optional<Joules> increase(const Anchor& anchor, std::int64_t value, Nanos time,
                                 Incidents& incidents);
  [[nodiscard]] bool froze(const Segment& increment) const;
  void release_first(const Segment* second, Segments& out);
  void close_standstill(Segments& out, const Incidents& incidents);

  double scale_;
  double range_;
  Nanos period_;
  bool stepped_;
  Watts ceiling_;
  bool may_rest_;  ///< A part of a chip can be switched off, and then draws nothing.
  Nanos run_begin_;
  Nanos run_end_ = latest_time;
  std::optional<Anchor> anchor_;
  Nanos last_read_{};
  int lively_increments_ = 0;  ///< How many came in quick succession.
  Watts recent_power_;
  Nanos last_length_{};
  Joules excess_;  ///< By which the latest steps together are above the ceiling.
  /// A stepped counter's first step, held until the second shows how long a step is.
  std::optional<Segment> first_increment_;
};

}  // namespace joulemark::detail::inline analysis_folder
