#include "import/intensity_file.h"

#include <algorithm>

#include "base/text.h"
#include "import/csv_rows.h"

namespace joulemark::detail {
namespace {

using Period = IntensitySeries::Period;

bool is_intensity(const Heading& heading) { return heading.name.starts_with("carbon.intensity"); }

std::optional<CsvRows> open_intensities(const Path& path) {
  return CsvRows::find(path, [](const std::vector<Heading>& headings) {
    return std::ranges::any_of(headings, is_intensity) && CsvRows::having({"datetime"})(headings);
  });
}

std::size_t preferred_column(const CsvRows& rows) {
  const std::vector<Heading>& headings = rows.headings();
  const auto rank = [](const Heading& heading) {
    return std::pair(is_intensity(heading),
                     !contains(lower(heading.name + heading.unit), "direct"));
  };
  return std::ranges::max_element(headings, {}, rank) - headings.begin();
}

struct IntensityRows {
  std::vector<Period> periods;  ///< Without their ends, and negative where the figure is missing.
  std::optional<Error> fault;
};

IntensityRows read_in_order(CsvRows rows, std::size_t column, DateOrder order) {
  IntensityRows reading;
  while (rows.next()) {
    const std::string date(rows.cell("datetime"));
    // Spreadsheets drop the time of day from midnight.
    const auto time = parse_timestamp(contains(date, ":") ? date : date + " 00:00", order);
    if (!time) {
      reading.fault = rows.refusal(text("has {} in place of a date and time", in_quotes(date)),
                                   "Correct it, or remove the row");
      break;
    }
    const auto grams = rows.amount(rows.cell(column), "grams per kilowatt-hour", 10'000);
    reading.periods.push_back({.start = time->time, .grams_per_kwh = grams.value_or(-1)});
  }
  std::ranges::sort(reading.periods, {}, &Period::start);
  return reading;
}

}  // namespace

IntensitySeries read_intensity_file(const Path& path) {
  size_of_log(path);
  const std::string file = in_quotes(path.native());
  const auto read = [&](DateOrder order, IntensitySeries& series) {
    auto rows = open_intensities(path);
    if (!rows) {
      throw Error(file + " lacks the columns Datetime (UTC) and Carbon intensity",
                  "Give a CSV from Electricity Maps, or a figure in grams per kWh");
    }
    const std::size_t column = preferred_column(*rows);
    series.column = rows->titles()[column];
    return read_in_order(std::move(*rows), column, order);
  };
  IntensitySeries series;
  // Of the two ways to read 01/02/2024, the right one fits every row and never skips a month.
  const auto misfit = [](const IntensityRows& reading) {
    const auto& periods = reading.periods;
    return std::pair(reading.fault.has_value(),
                     periods.empty() ? 0ns : periods.back().start - periods.front().start);
  };
  IntensityRows reading = std::ranges::min(
      {read(DateOrder::month_first, series), read(DateOrder::day_first, series)}, {}, misfit);
  if (reading.fault) throw Error(*reading.fault);
  std::vector<Period>& periods = series.periods = std::move(reading.periods);

  std::vector<Nanos> steps;
  for (std::size_t i = 1; i < periods.size(); ++i)
    steps.push_back(periods[i].start - periods[i - 1].start);
  std::ranges::sort(steps);
  if (!steps.empty() && steps.front() == 0ns) {
    throw Error(file + " has several rows for one time", "Keep the rows of one zone");
  }
  const Nanos usual =
      steps.empty() ? 1h : std::min<Nanos>(steps[(steps.size() - 1) / 2], 366 * 24h);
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

}  // namespace joulemark::detail
