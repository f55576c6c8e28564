#include "regions/resolution.h"

#include "base/text.h"

namespace joulemark::detail {

void Resolution::add(Joules part, Seconds open, Nanos period, Nanos window) {
  joules_ += part;
  if (open < period) {
    below_period_ += part;
    longest_period = std::max(longest_period, period);
  }
  if (open < window) {
    below_window_ += part;
    longest_window = std::max(longest_window, window);
  }
}

Warning too_short_warning(const std::string& subject, Nanos period) {
  return {"region-too-short",
          text("{} ran for less than the sensor's update period of {}, which is below its "
               "resolution. Repeat the code under one name, for {} or more in all.",
               subject, duration_text(period), duration_text(20 * period))};
}

Warning below_window_warning(const std::string& subject, Nanos window) {
  return {"region-averaged",
          text("{} ran for less than the {} that each power reading averages, so the figure rests "
               "on undoing that average. A longer run or an instant reading would be surer.",
               subject, duration_text(window))};
}

Warning inseparable_warning(const std::string& subject) {
  return {"region-unresolved",
          text("The sensor cannot tell {} from what ran next to it within 5%. It would help to "
               "repeat it more often, to vary the order or the lengths of neighboring regions, or "
               "to run it alone in a loop for a few seconds.",
               subject)};
}

Warning region_gap_warning(const std::string& subject) {
  return {
      "region-gap",
      text("{} ran partly while a device had no readings, so energy is missing from it.", subject)};
}

Warning estimate_warning(const std::string& subject, std::string_view kind, Joules joules) {
  return {text("{}-estimated", kind),
          text("{:.4g} J of {} is an estimate for the {}, which can be off by a factor of two or "
               "more. Neither error_joules nor resolved allows for that.",
               joules.value, subject, kind)};
}

}  // namespace joulemark::detail
