#pragma once

#include "base/text.h"
#include "compare/bench.h"
#include "report/json.h"
#include "report/style.h"

// How bench and diff show the figures of repeated runs.
namespace joulemark::detail::inline compare_folder {

/// Such as "+10.2%".
std::string percent_text(double part);
/// Such as "+8.1% to +12.4%".
std::string interval_text(const RelativeChange::Interval& interval);
/// Such as "512.0 ± 3.1 J", or a dash. Estimates get a leading "~".
std::string spread_text(const std::optional<Spread>& spread, Metric::Kind kind, const Style& style,
                        bool estimated = false);

Json spread_json(const std::optional<Spread>& spread);
Json change_json(const std::optional<RelativeChange>& change);

}  // namespace joulemark::detail::inline compare_folder
