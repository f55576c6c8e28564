#include "report/summary.h"

#include <algorithm>

#include "base/text.h"
#include "model/device.h"
#include "report/region_table.h"

namespace joulemark::detail {
namespace {

std::string headline(const Report& report) {
  std::string line = "joulemark: " + duration_text(report.seconds);
  if (report.runs.size() > 1) line += text(" in {} runs", report.runs.size());
  if (report.runs.size() == 1 && !report.runs.front().command.empty()) {
    const RunReport& run = report.runs.front();
    line += " of " + in_quotes(join(run.command, " "));
    if (run.exit_status.value_or(0) != 0)
      line += text(", exit status {}", run.exit_status.value_or(0));
  }
  return report.complete ? line : line + " (incomplete)";
}

std::string method_text(const DeviceReport& device, const Style& style) {
  std::string words(device.method ? name_of(*device.method) : "unknown");
  if (device.band) words += ", " + style.band(*device.band);
  if (device.shared) words += ", shared";
  if (device.joules && device.gap > 0s) words += ", with a gap";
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
  std::optional<Watts> measured;
  std::optional<Watts> estimated;
  for (const DeviceReport& device : report.devices) {
    if (!device.in_total || !device.mean_watts) continue;
    auto& sum = device.method == Method::estimate ? estimated : measured;
    sum = sum.value_or(Watts{}) + *device.mean_watts;
    band.low += device.band.value_or(Band{}).low;
    band.high += device.band.value_or(Band{}).high;
  }
  // Devices of different runs, or with gaps, were not all drawing their mean at once.
  const auto power = [&](std::optional<Watts> watts, bool guessed) {
    return report.complete && report.runs.size() == 1 ? power_text(watts, guessed) : "";
  };
  rows.push_back(measured
                     ? Row{"measured", style.energy(report.measured_joules), power(measured, false)}
                     : Row{"measured", "nothing"});
  if (!estimated) return;
  rows.push_back({"estimated", style.energy(report.estimated_joules, true), power(estimated, true),
                  "likely " + style.band(band)});
  if (measured) {
    rows.push_back(
        {"total", style.energy(report.joules, true), power(*measured + *estimated, true)});
  }
}

std::string device_table(const Report& report, const Style& style) {
  std::vector<Row> rows{{"device", "energy", "power", "method", "name"}};
  std::vector<Row> usage;
  for (const DeviceReport& device : report.devices) {
    const bool estimated = device.method == Method::estimate;
    rows.push_back({device.id, style.energy(device.joules, estimated),
                    power_text(device.mean_watts, estimated), method_text(device, style),
                    device.name});
    if (const std::string words = usage_text(device); !words.empty())
      usage.push_back({device.id, words});
  }
  add_total_rows(report, style, rows);
  const std::vector<std::string> lines = table_lines(std::move(rows), "lrrll");
  std::string out;
  for (std::size_t i = report.devices.empty() ? 1 : 0; i < lines.size(); ++i) {
    out += "  " + (i > report.devices.size() ? style.bold(lines[i]) : lines[i]) + "\n";
  }
  if (!usage.empty()) out += "\n";
  for (const std::string& line : table_lines(std::move(usage), "ll")) out += "  " + line + "\n";
  return out;
}

}  // namespace

std::string summary(const Report& report, const Style& style) {
  std::string out = style.bold(headline(report)) + "\n";
  for (const auto& [key, value] : report.labels) {
    out += text("  {}={}\n", printable(key), printable(value));
  }
  out += "\n" + device_table(report, style) + region_table(report, style);
  if (!report.warnings.empty()) out += "\n";
  for (const Warning& warning : report.warnings) {
    out += text("  {} {}\n", style.caution("warning:"), wrapped(warning.message, "           "));
  }
  return out;
}

}  // namespace joulemark::detail

std::string joulemark::to_text(const Report& report) { return detail::summary(report, {}); }
