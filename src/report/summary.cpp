#include "report/summary.h"

#include "base/text.h"
#include "model/device.h"
#include "report/advice.h"
#include "report/breakdown.h"
#include "report/cluster_tables.h"
#include "report/function_output.h"
#include "report/region_table.h"
#include "report/serving_output.h"

namespace joulemark::detail::inline report_folder {
namespace {

std::string method_text(const DeviceReport& device, const Style& style) {
  std::string words(device.method ? name_of(*device.method) : "unknown");
  if (device.band) words += ", " + style.band(*device.band);
  if (device.shared) words += ", shared";
  if (device.joules && device.gap > 0s) words += ", with a gap";
  if (device.left_out()) words += ", unused by this job";
  if (!device.in_total) words += ", not in total";
  return words;
}

std::string usage_text(const DeviceReport& device) {
  std::vector<std::string> parts;
  if (const auto busy = device.mean_utilization_percent)
    parts.push_back(text("{:.0f}% busy", *busy));
  if (const auto bytes = device.peak_memory_bytes) parts.push_back(bytes_text(*bytes) + " peak");
  if (const auto heat = device.peak_temperature_celsius)
    parts.push_back(text("{:.0f} C peak", *heat));
  if (const auto clock = device.mean_clock_mhz) parts.push_back(text("{:.0f} MHz", *clock));
  if (const Seconds time = device.throttled.value_or(0s); time > 0s) {
    parts.push_back("throttled for " + duration_text(time));
  }
  return join(parts, ", ");
}

void add_total_rows(const Report& report, const Style& style, std::vector<Row>& rows) {
  Band band;
  bool banded = true;
  std::optional<Watts> measured;
  std::optional<Watts> estimated;
  for (const DeviceReport& device : report.devices) {
    if (!device.in_total || !device.joules) continue;
    auto& sum = device.method == Method::estimate ? estimated : measured;
    sum = sum.value_or(Watts{}) + device.mean_watts.value_or(Watts{});
    banded = banded && (device.band || device.method != Method::estimate);
    band.low += device.band.value_or(Band{}).low;
    band.high += device.band.value_or(Band{}).high;
  }
  // Devices of different runs, or with gaps, were not all drawing their mean at once.
  const auto power = [&](std::optional<Watts> watts, bool guessed) {
    return report.timed && report.complete && report.runs.size() == 1 ? power_text(watts, guessed)
                                                                      : "";
  };
  rows.push_back(measured
                     ? Row{"measured", style.energy(report.measured_joules), power(measured, false)}
                     : Row{"measured", "nothing"});
  if (!estimated) return;
  rows.push_back({"estimated", style.energy(report.estimated_joules, true), power(estimated, true),
                  banded ? "likely " + style.band(band) : ""});
  if (measured) {
    rows.push_back(
        {"total", style.energy(report.joules, true), power(*measured + *estimated, true)});
  }
}

std::string devices_text(const Report& report, const Style& style) {
  Table table = device_table(report, style);
  const std::vector<std::string> lines = table_lines(std::move(table.rows), table.alignment);
  const std::vector<DeviceReport> devices = shown_devices(report);
  const std::size_t apart = std::ranges::count_if(devices, &DeviceReport::left_out);
  std::string out;
  for (std::size_t i = devices.empty() ? 1 : 0; i < lines.size(); ++i) {
    const bool total = i > devices.size() - apart && i < lines.size() - apart;
    if (i == lines.size() - apart) out += "\n";
    out += "  " + (total ? style.bold(lines[i]) : lines[i]) + "\n";
  }
  return out;
}

}  // namespace

std::string headline(const Report& report) {
  std::string line = report.timed ? duration_text(report.seconds) : "a log without times";
  if (report.runs.size() > 1) line += text(" in {} runs", report.runs.size());
  if (report.runs.size() == 1 && !report.runs.front().command.empty()) {
    const RunReport& run = report.runs.front();
    line += " of " + in_quotes(join(run.command, " "));
    if (run.exit_status.value_or(0) != 0)
      line += text(", exit status {}", run.exit_status.value_or(0));
  }
  return report.complete ? line : line + " (incomplete)";
}

Table device_table(const Report& report, const Style& style) {
  std::vector<Row> rows{{"device", "energy", "power", "method", "name"}};
  std::vector<Row> apart;
  for (const DeviceReport& device : shown_devices(report)) {
    const bool estimated = device.method == Method::estimate;
    (device.left_out() ? apart : rows)
        .push_back({device.id, style.energy(device.joules, estimated),
                    power_text(device.mean_watts, estimated), method_text(device, style),
                    device.name});
  }
  add_total_rows(report, style, rows);
  rows.insert(rows.end(), apart.begin(), apart.end());
  return {std::move(rows), "lrrll"};
}

Table usage_table(const Report& report) {
  Table table{.alignment = "ll"};
  for (const DeviceReport& device : shown_devices(report)) {
    if (const std::string words = usage_text(device); !words.empty())
      table.rows.push_back({device.id, words});
  }
  return table;
}

Table footprint_table(const Report& report, const Style& style) {
  Table table{.alignment = "lrl"};
  if (!report.footprint) return table;
  const Footprint& footprint = *report.footprint;
  const Rates& rates = footprint.rates;
  const bool estimated = report.estimated_joules > Joules{};
  const auto amount = [&](std::optional<double> value, std::string_view unit) {
    return value ? text("{}{}{}", estimated ? "~" : "", number_text(*value), unit) : "-";
  };
  if (rates.pue) {
    table.rows.push_back({"facility", style.energy(footprint.facility_joules, estimated),
                          text("at a PUE of {}", *rates.pue)});
  }
  if (rates.carbon_intensity || !rates.carbon_intensity_file.empty() || footprint.co2e_grams) {
    table.rows.push_back({"CO2e", amount(footprint.co2e_grams, " g"),
                          rates.carbon_intensity ? text("at {} g/kWh", *rates.carbon_intensity)
                                                 : "from " + footprint.intensity_column});
  }
  if (rates.price)
    table.rows.push_back({"cost", amount(footprint.cost, ""), text("at {} per kWh", *rates.price)});
  return table;
}

std::string summary(const Report& report, const Style& style, bool is_tuned) {
  constexpr std::size_t most_regions = 50;
  std::string out = style.bold("joulemark: " + headline(report)) + "\n";
  for (const auto& [key, value] : report.labels) {
    out += text("  {}={}\n", printable(key), printable(value));
  }
  std::vector<Advice> advice = advice_on(report, style);
  if (is_tuned) std::erase_if(advice, [](const Advice& piece) { return piece.code == "tune"; });
  out += "\n" + devices_text(report, style) + breakdown_text(report, style) +
         advice_text(advice, style);
  for (const Table& table : {share_table(report, style), rank_table(report, style),
                             footprint_table(report, style), usage_table(report)}) {
    if (!table.rows.empty()) out += "\n" + table_text(table);
  }
  out += serving_text(report, style);
  if (!report.regions.empty()) out += "\n" + table_text(region_table(report, style, most_regions));
  if (report.regions.size() > most_regions) {
    out += text("  {} smaller regions are not shown; --json has all.\n",
                report.regions.size() - most_regions);
  }
  return out + functions_text(report, style) + warnings_text(report.warnings, style);
}

}  // namespace joulemark::detail::inline report_folder

std::string joulemark::to_text(const Report& report) { return detail::summary(report, {}); }
