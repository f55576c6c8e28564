#include "footprint/footprint.h"

#include "base/errors.h"
#include "base/text.h"
#include "footprint/intensity_file.h"
#include "report/samples.h"

namespace joulemark::detail::inline footprint_folder {
namespace {

constexpr Joules one_kwh{3.6e6};

void check_ranges(const Rates& rates) {
  const auto check = [](std::optional<double> rate, const char* what, double low, double high) {
    if (!rate || (*rate >= low && *rate <= high)) return;
    throw UsageError(text("{} is {}", what, *rate), text("Give a number from {} to {}", low, high));
  };
  check(rates.carbon_intensity, "the carbon intensity, in grams per kWh,", 0, 10'000);
  check(rates.price, "the price per kWh", 0, 1e9);
  check(rates.pue, "the PUE", 1, 10);
  if (rates.carbon_intensity && !rates.carbon_intensity_file.empty()) {
    throw UsageError("the carbon intensity is given as a figure and as a file", "Choose one");
  }
}

/// Each stretch of energy at the intensity of its own time. Otherwise says why that is unknown.
std::optional<double> grams_over_time(const Report& report, const IntensitySeries& series,
                                      std::string& problem) {
  if (!report.source || !report.timed)
    problem = "this result has no times. Give the intensity as a figure";
  double grams = 0;
  for_each_sample(report, [&](const SegmentRow& row, const RunPlacement& placement) {
    const Header& header = placement.run->header();
    if (!row.device.in_total || !row.joules || !problem.empty()) return;
    problem = header.date_doubt;
    if (!header.utc_offset)
      problem = "the log's times have no zone. Give it, as in --utc-offset +02:00";
    if (header.wall_begin < 1'000'000'000s)
      problem = "the log has no dates. Give the intensity as a figure";
    if (!header.utc_offset || !problem.empty()) return;
    Nanos time =
        nanos(row.start) - placement.offset - header.begin + header.wall_begin - *header.utc_offset;
    const Nanos end = time + nanos(row.length);
    for (auto period =
             std::ranges::upper_bound(series.periods, time, {}, &IntensitySeries::Period::end);
         time < end && period != series.periods.end() && period->start <= time; ++period) {
      const Nanos until = std::min(end, period->end);
      grams += *row.joules / one_kwh * (Seconds(until - time) / row.length) * period->grams_per_kwh;
      time = until;
    }
    if (time >= end) return;
    const std::chrono::year_month_day date(
        std::chrono::floor<std::chrono::days>(std::chrono::sys_time<Nanos>(time)));
    problem = text(
        "the file has no intensity for some of {}-{:02}-{:02}. Use one that covers the run, or "
        "give a figure",
        static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
        static_cast<unsigned>(date.day()));
  });
  return problem.empty() ? std::optional(grams) : std::nullopt;
}

}  // namespace

bool set_rate(Rates& rates, std::string_view name, std::string_view value) {
  const auto number = parse_number(trim(value));
  if (name == "carbon-intensity" && (number || path_exists(value))) {
    rates.carbon_intensity = number;
    rates.carbon_intensity_file = number ? Path() : std::filesystem::absolute(value);
  } else if (name == "carbon-intensity") {
    throw UsageError(
        text("the carbon intensity {} is neither a number nor a file", in_quotes(value)),
        "Give grams of CO2e per kWh, or a CSV from Electricity Maps");
  } else if (name == "price" || name == "pue") {
    if (!number)
      throw UsageError(text("--{} is {}", name, in_quotes(value)),
                       "Give a plain number, with a decimal point");
    (name == "price" ? rates.price : rates.pue) = number;
  } else {
    return false;
  }
  check_ranges(rates);
  return true;
}

void check_rates(const Rates& rates) {
  check_ranges(rates);
  if (!rates.carbon_intensity_file.empty()) read_intensity_file(rates.carbon_intensity_file);
}

}  // namespace joulemark::detail::inline footprint_folder

joulemark::Report joulemark::with_footprint(Report report, const Rates& given) {
  detail::check_ranges(given);
  if (!given.carbon_intensity && given.carbon_intensity_file.empty() && !given.price && !given.pue)
    return report;
  Rates rates = report.footprint.value_or(Footprint{}).rates;
  if (given.carbon_intensity || !given.carbon_intensity_file.empty()) {
    rates.carbon_intensity = given.carbon_intensity;
    rates.carbon_intensity_file = given.carbon_intensity_file;
  }
  if (given.price) rates.price = given.price;
  if (given.pue) rates.pue = given.pue;
  const bool from_file = !rates.carbon_intensity_file.empty();
  std::erase_if(report.warnings,
                [](const Warning& warning) { return warning.code == "carbon-unknown"; });
  Footprint& footprint = report.footprint.emplace(Footprint{rates});
  if (!report.joules) return report;
  const double pue = rates.pue.value_or(1);
  const double kwh = footprint.facility_joules.emplace(*report.joules * pue) / detail::one_kwh;
  if (rates.price) footprint.cost = kwh * *rates.price;
  if (rates.carbon_intensity) footprint.co2e_grams = kwh * *rates.carbon_intensity;
  if (!from_file) return report;
  const detail::IntensitySeries series = detail::read_intensity_file(rates.carbon_intensity_file);
  footprint.intensity_column = series.column;
  std::string problem;
  if (const auto grams = detail::grams_over_time(report, series, problem)) {
    footprint.co2e_grams = *grams * pue;
  } else {
    report.warnings.push_back({"carbon-unknown", "The CO2e is unknown, because " + problem + "."});
  }
  return report;
}
