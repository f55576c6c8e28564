#include "footprint/intensity_file.h"

#include <algorithm>

#include "base/text.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline footprint_folder {
namespace {

using Period = IntensitySeries::Period;

bool is_intensity(const Heading& heading) { return heading.name.starts_with("carbon.intensity"); }

bool is_intensity_header(const std::vector<Heading>& headings) {
  return std::ranges::any_of(headings, is_intensity) && CsvRows::having({"datetime"})(headings);
}

std::size_t preferred_column(const CsvRows& rows) {
  const std::vector<Heading>& headings = rows.headings();
  const auto rank = [](const Heading& heading) {
    return std::pair(is_intensity(heading),
                     !contains(lower(heading.name + heading.unit), "direct"));
  };
  return std::ranges::max_element(headings, {}, rank) - headings.begin();
}

/// Without their ends, and negative where the figure is missing.
std::vector<Period> read_periods(CsvRows& rows, std::size_t column) {
  const std::string file = in_quotes(rows.path().native());
  const std::string title = lower(rows.titles()[column]);
  if (contains(title, "kg") || contains(title, "lb") || contains(title, "mwh") ||
      contains(lower(rows.titles()[rows.column("datetime")]), "local")) {
    throw Error(file + " has local times, or intensities in another unit",
                "Give times in UTC, and grams per kWh");
  }
  const auto order = rows.date_order("datetime");
  if (!order)
    throw Error(text("the dates in {} may have the day or the month first", file),
                "Write them as 2024-03-14");
  std::vector<Period> periods;
  while (rows.next()) {
    const auto grams = rows.amount(rows.cell(column), "grams per kilowatt-hour", 10'000);
    periods.push_back(
        {.start = rows.time("datetime", *order).time, .grams_per_kwh = grams.value_or(-1)});
  }
  std::ranges::sort(periods, {}, &Period::start);
  return periods;
}

/// Rows stand for a day or less, a month or a year. Any other step means that some are missing.
bool is_period(Nanos step) {
  return step <= 24h || (step >= 28 * 24h && step <= 31 * 24h) || step == 365 * 24h ||
         step == 366 * 24h;
}

}  // namespace

IntensitySeries read_intensity_file(const Path& path) {
  size_of_log(path);
  const std::string file = in_quotes(path.native());
  auto rows = CsvRows::find(path, is_intensity_header);
  if (!rows) {
    throw Error(file + " lacks the columns Datetime (UTC) and Carbon intensity",
                "Give a CSV from Electricity Maps, or a figure in grams per kWh");
  }
  const std::size_t column = preferred_column(*rows);
  IntensitySeries series{read_periods(*rows, column), rows->titles()[column]};
  std::vector<Period>& periods = series.periods;

  std::vector<Nanos> steps;
  for (std::size_t i = 1; i < periods.size(); ++i)
    steps.push_back(periods[i].start - periods[i - 1].start);
  std::ranges::sort(steps);
  if (!steps.empty() && steps.front() == 0ns) {
    throw Error(file + " has several rows for one time", "Keep the rows of one zone");
  }
  const Nanos usual = !steps.empty() && is_period(steps.front()) ? steps.front() : 1h;
  for (std::size_t i = 0; i < periods.size(); ++i) {
    // Months differ in length, but a longer step means that rows are missing.
    const bool adjacent =
        i + 1 < periods.size() && periods[i + 1].start - periods[i].start < usual * 1.15;
    periods[i].end = adjacent ? periods[i + 1].start : periods[i].start + usual;
  }
  std::erase_if(periods, [](const Period& period) { return period.grams_per_kwh < 0; });
  if (periods.empty()) throw Error(file + " has no intensities", "Check the path");
  return series;
}

}  // namespace joulemark::detail::inline footprint_folder
