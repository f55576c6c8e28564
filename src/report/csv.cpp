#include "report/csv.h"

#include "report/csv_row.h"

namespace joulemark::detail::inline report_folder {
namespace {

std::string header_line(std::string_view columns, const Labels& keys) {
  CsvRow row;
  for (const std::string& column : split(columns, ',')) row << column;
  for (const auto& entry : keys) row << "label." + entry.first;
  return row.finish({}, {});
}

std::optional<Seconds> if_timed(const Report& report, Seconds time) {
  return report.timed ? std::optional(time) : std::nullopt;
}

}  // namespace

std::string devices_csv(const Report& report) {
  std::string out = header_line(
      "device,host,name,uuid,method,in_total,shared,seconds,gap_seconds,joules,mean_watts,"
      "low_joules,high_joules,mean_utilization_percent,peak_memory_bytes,"
      "peak_temperature_celsius,mean_clock_mhz,throttled_seconds,mean_memory_bytes,"
      "low_utilization_joules,low_utilization_seconds,"
      "share.job_joules,share.others_joules,share.idle_joules,"
      "share.unattributed_joules",
      report.labels);
  for (const DeviceReport& device : report.devices) {
    CsvRow row;
    row << device.id << device.host << device.name << device.uuid << device.method;
    row.flag(device.in_total).flag(device.shared);
    const auto& band = device.band;
    row << if_timed(report, report.seconds) << device.gap << device.joules << device.mean_watts
        << (band ? std::optional(band->low) : std::nullopt)
        << (band ? std::optional(band->high) : std::nullopt) << device.mean_utilization_percent
        << device.peak_memory_bytes << device.peak_temperature_celsius << device.mean_clock_mhz
        << device.throttled << device.mean_memory_bytes << device.low_utilization_joules
        << device.low_utilization;
    const DeviceShare share = device.share.value_or(DeviceShare{});
    row << share.job << share.others << share.idle
        << (device.share ? std::optional(share.unattributed) : std::nullopt);
    out += row.finish(report.labels, report.labels);
  }
  return out;
}

std::string regions_csv(const Report& report) {
  Labels units;
  for (const RegionReport& region : report.regions) {
    for (const auto& entry : region.work) units[entry.first];
  }
  CsvRow header;
  for (const char* column :
       {"path", "name", "count", "seconds", "joules", "measured_joules", "estimated_joules",
        "self_joules", "error_joules", "resolved", "joules_per_call"}) {
    header << column;
  }
  for (const DeviceReport& device : report.devices) header << "joules." + device.id;
  for (const auto& unit : units) header << "work." + unit.first << "joules_per_unit." + unit.first;
  for (const auto& label : report.labels) header << "label." + label.first;
  std::string out = header.finish({}, {});
  for (const RegionReport& region : report.regions) {
    const auto each = [&](double count) {
      return region.joules && count > 0 ? std::optional(*region.joules * (1 / count))
                                        : std::nullopt;
    };
    CsvRow row;
    row << region.path << region.name << static_cast<double>(region.count)
        << if_timed(report, region.seconds) << region.joules << region.measured_joules
        << region.estimated_joules << region.self_joules << region.error_joules;
    row.flag(region.resolved) << each(static_cast<double>(region.count));
    for (const DeviceReport& device : report.devices) {
      row << (region.devices.contains(device.id) ? region.devices.at(device.id) : std::nullopt);
    }
    for (const auto& unit : units) {
      const auto work = region.work.find(unit.first);
      const auto amount = work == region.work.end() ? std::nullopt : std::optional(work->second);
      row << amount << each(amount.value_or(0));
    }
    out += row.finish(report.labels, report.labels);
  }
  return out;
}

SamplesCsv::SamplesCsv(const Report& report) {
  for (const RunReport& run : report.runs) keys_.insert(run.labels.begin(), run.labels.end());
}

std::string SamplesCsv::header() const {
  return header_line(
      "start_seconds,seconds,device,method,in_total,joules,watts,low_joules,high_joules,"
      "utilization_percent,memory_bytes,temperature_celsius,clock_mhz,memory_clock_mhz,throttled",
      keys_);
}

std::string SamplesCsv::row(const SegmentRow& sample, const Labels& labels) const {
  const DeviceReport& device = sample.device;
  std::optional<Watts> watts;
  std::optional<Joules> low;
  std::optional<Joules> high;
  if (sample.joules) watts = *sample.joules / sample.length;
  if (sample.joules && sample.method == Method::estimate && device.band && device.joules &&
      *device.joules > Joules{}) {
    low = *sample.joules * (device.band->low / *device.joules);
    high = *sample.joules * (device.band->high / *device.joules);
  }
  CsvRow row;
  row << sample.start << sample.length << device.id << sample.method;
  row.flag(device.in_total) << sample.joules << watts << low << high;
  for (const Quantity quantity : {Quantity::utilization, Quantity::memory, Quantity::temperature,
                                  Quantity::clock, Quantity::memory_clock}) {
    row << sample.status[quantity].latest;
  }
  const auto throttled = sample.status[Quantity::throttle].latest;
  throttled ? row.flag(*throttled > 0) : row << "";
  return row.finish(keys_, labels);
}

void samples_csv(const Report& report, const std::function<void(std::string_view)>& write) {
  const SamplesCsv table(report);
  write(table.header());
  for_each_sample(report, [&](const SegmentRow& row, const RunPlacement& placement) {
    write(table.row(row, placement.run->header().labels));
  });
}

}  // namespace joulemark::detail::inline report_folder
