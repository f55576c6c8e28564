#include "compare/change_text.h"

#include <cmath>

#include "base/json.h"

namespace joulemark::detail::inline compare_folder {

std::string percent_text(double part) {
  return text("{:+.{}f}%", 100 * part, std::abs(part) < 0.01 ? 2 : 1);
}

std::string interval_text(const RelativeChange::Interval& interval) {
  return percent_text(interval.low) + " to " + percent_text(interval.high);
}

std::string spread_text(const std::optional<Spread>& spread, Metric::Kind kind, const Style& style,
                        bool estimated) {
  if (!spread) return "-";
  std::pair<std::string_view, double> unit{"s", 1};
  if (spread->mean > 0 && spread->mean < 0.01) unit = {"ms", 1e-3};
  if (kind == Metric::Kind::energy) unit = {style.unit.symbol, style.unit.size.value};
  if (kind == Metric::Kind::power) unit = {"W", 1};
  if (kind == Metric::Kind::memory) unit = {"MiB", 0x1p20};
  std::string words = number_text(spread->mean / unit.second);
  if (spread->deviation) {
    const std::size_t point = words.find('.');
    const std::size_t decimals = point == std::string::npos ? 0 : words.size() - point - 1;
    words += text(" ± {:.{}f}", *spread->deviation / unit.second, decimals);
  }
  return text("{}{} {}", estimated ? "~" : "", words, unit.first);
}

Json spread_json(const std::optional<Spread>& spread) {
  if (!spread) return nullptr;
  return {{"count", spread->count},
          {"mean", spread->mean},
          {"deviation", or_null(spread->deviation)},
          {"min", spread->low},
          {"max", spread->high}};
}

Json change_json(const std::optional<RelativeChange>& change) {
  if (!change) return nullptr;
  const auto& interval = change->interval;
  return {{"change", change->value},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()},
          {"detectable", interval ? Json(change->detectable()) : Json()}};
}

}  // namespace joulemark::detail::inline compare_folder
