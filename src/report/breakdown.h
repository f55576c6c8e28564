#pragma once

#include <string>
#include <vector>

#include "joulemark/report.h"
#include "report/style.h"

// A report's answer in brief: what the energy bought, and where it went.
namespace joulemark::detail::inline report_folder {

struct Portion {
  std::string name;
  Joules joules;
};

/// A few, the greatest first, that add up to the total. They are the stages of requests, the phases
/// of training, regions or functions: the first of these that the run has. Otherwise none.
std::vector<Portion> breakdown_of(const Report& report);

/// Each layer's own energy in all of its phases, with repeated blocks as one; the greatest first.
std::vector<Portion> layer_portions(const Report& report);

/// The energy that no phase of training has; or without those, no region.
Joules unexplained_joules(const Report& report);

/// Nothing where a gap would make it too low.
std::optional<Watts> mean_power(const Report& report);

/// A part of the total, such as "12%".
std::string percent_of(Joules part, const Report& report);

/// Such as {"0.52 J", "per sample in 'step'"}, for requests and for declared work.
std::vector<std::pair<std::string, std::string>> rates_of(const Report& report, const Style& style);

/// If other programs took over a tenth. A server is none, though it may not be a part of the job.
std::optional<std::string> neighbors_text(const Report& report);

/// Those three, as a paragraph each after a blank line.
std::string breakdown_text(const Report& report, const Style& style);

}  // namespace joulemark::detail::inline report_folder
