#include "regions/resolution.h"

#include "base/text.h"

namespace joulemark::detail::inline regions_folder {

void Resolution::add(const DeviceEnergy& part) {
  // Up to this part of the time may lack readings. What it would have held then counts as error.
  constexpr double longest_hole = 0.02;
  const Seconds missing = std::max(part.open - part.covered, Seconds{});
  gapped_ = gapped_ || missing > longest_hole * part.open;
  if (!part.joules) return;
  measured_ = measured_ || part.open > 0s;
  joules_ += *part.joules;
  if (part.estimated) estimated_ += *part.joules;
  error_ += part.error;
  if (part.covered > 0s) error_.bias += part.joules->value * (missing / part.covered);
  if (part.open < part.period) {
    below_period_ += *part.joules;
    longest_period = std::max(longest_period, part.period);
  }
  if (part.open < part.averaging) {
    below_averaging_ += *part.joules;
    longest_averaging = std::max(longest_averaging, part.averaging);
  }
}

Resolution::Verdict Resolution::verdict() const {
  if (unfinished) return Verdict::unfinished;
  if (gapped_ || lacks_gpus) return Verdict::gap;
  if (longest_period > 0ns && below_period_ >= joules_ * tolerated) return Verdict::too_short;
  if (!measured_) return Verdict::empty;
  if (estimated_ > joules_ * 0.5) return Verdict::estimated;
  return tolerable(error(), joules_) ? Verdict::resolved : Verdict::too_vague;
}

Warning too_short_warning(const std::string& subject, Nanos period) {
  return {"region-too-short",
          text("{} ran for less than the sensor's update period of {}, which is below its "
               "resolution. Repeat the code under one name, for {} or more in all.",
               subject, duration_text(period), duration_text(20 * period))};
}

void ResolutionWarnings::add(const std::string& name, const Resolution& resolution) {
  using enum Resolution::Verdict;
  const Resolution::Verdict verdict = resolution.verdict();
  if (verdict == gap) gapped_.add(name);
  if (verdict == too_short) too_short_.add(name, resolution.longest_period);
  if (verdict == estimated) estimated_.add(name);
  if (verdict == too_vague) vague_.add(name);
  if (resolution.averaged()) averaged_.add(name, resolution.longest_averaging);
}

std::vector<Warning> ResolutionWarnings::warnings() const {
  std::vector<Warning> all;
  if (too_short_) all.push_back(too_short_warning(too_short_.str(), too_short_.longest));
  if (averaged_) {
    all.push_back(
        {"region-averaged",
         text("{} ran for less than the {} that each power reading averages, so the figure rests "
              "on undoing that average. A longer run or an instant reading would be surer.",
              averaged_.str(), duration_text(averaged_.longest))});
  }
  if (vague_) {
    all.push_back(
        {"region-unresolved",
         text("The sensor cannot tell {} from what ran next to it within 5%. It would help to "
              "repeat it more often, to vary the order or the lengths of neighboring regions, or "
              "to run it alone in a loop for a few seconds.",
              vague_.str())});
  }
  if (estimated_) {
    all.push_back({"region-estimated",
                   text("The energy of {} is mostly an estimate, so it is marked as unresolved. "
                        "`joulemark doctor` says what could be measured.",
                        estimated_.str())});
  }
  if (gapped_) all.push_back(region_gap_warning(gapped_.str()));
  return all;
}

Warning region_gap_warning(const std::string& subject) {
  return {
      "region-gap",
      text("{} ran partly while a device had no readings, so energy is missing from it.", subject)};
}

Warning estimate_warning(const std::string& subject, std::string_view kind, Joules joules) {
  return {text("{}-estimated", kind),
          text("{:.4g} J of {} is an estimate for the {}, which can be off by a factor of two or "
               "more. error_joules does not allow for that.",
               joules.value, subject, kind)};
}

}  // namespace joulemark::detail::inline regions_folder
