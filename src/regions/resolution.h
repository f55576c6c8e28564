#pragma once

#include "base/clock.h"
#include "joulemark/report.h"

namespace joulemark::detail {

/// Gathers the devices' parts of one region or window, and judges whether its figure is sound.
struct Resolution {
  /// The largest standard deviation, as a part of the figure, at which it counts as resolved.
  static constexpr double tolerated_error = 0.05;

  /// `period` and `window` are the sensor's; both are zero for a constant estimate.
  void add(Joules part, Seconds open, Nanos period, Nanos window);

  [[nodiscard]] bool too_short() const {
    return longest_period > 0ns && below_period_ >= joules_ * tolerated_error;
  }
  [[nodiscard]] bool below_window() const { return below_window_ > joules_ * tolerated_error; }
  [[nodiscard]] bool too_vague(Joules error) const { return error > joules_ * tolerated_error; }

  /// The longest period and window of the sensors that it was too short for.
  Nanos longest_period{};
  Nanos longest_window{};

 private:
  Joules joules_;
  Joules below_period_;
  Joules below_window_;
};

/// `subject` is a name in quotes, or a list of them.
Warning too_short_warning(const std::string& subject, Nanos period);
Warning below_window_warning(const std::string& subject, Nanos window);
Warning inseparable_warning(const std::string& subject);
Warning region_gap_warning(const std::string& subject);
Warning estimate_warning(const std::string& subject, std::string_view kind, Joules joules);

}  // namespace joulemark::detail
