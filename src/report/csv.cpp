#include "report/csv.h"

#include "base/json.h"
#include "report/csv_row.h"
#include "report/function_output.h"
#include "report/json.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// A column is a key of each entry, or with a dot, a key within it. So the figures are the JSON's.
std::string entries_csv(Json entries, std::vector<std::string> columns, const Labels& labels) {
  for (const auto& label : labels) columns.push_back("label." + label.first);
  CsvRow header;
  for (const std::string& column : columns) header << column;
  std::string out = header.finish({}, {});
  for (Json& entry : entries) {
    entry["label"] = labels;
    CsvRow row;
    for (const std::string& column : columns) {
      const std::size_t dot = column.find('.');
      const std::string key = column.starts_with("joules.") ? "devices" : column.substr(0, dot);
      add_cell(row, dot == std::string::npos ? entry[key] : entry[key][column.substr(dot + 1)]);
    }
    out += row.finish({}, {});
  }
  return out;
}

}  // namespace

void add_cell(CsvRow& row, const Json& cell) {
  if (cell.is_number())
    row << cell.get<double>();
  else
    row << (cell.is_string() ? cell.get<std::string>() : cell.is_null() ? "" : dump(cell));
}

std::string devices_csv(const Report& report) {
  Json json = result_json(report);
  for (Json& device : json["devices"])
    device.update({{"device", device["id"]}, {"seconds", json["seconds"]}});
  const char* columns =
      "device,host,name,uuid,method,in_total,shared,seconds,gap_seconds,joules,mean_watts,"
      "low_joules,high_joules,mean_utilization_percent,peak_memory_bytes,"
      "peak_temperature_celsius,mean_clock_mhz,throttled_seconds,mean_memory_bytes,"
      "low_utilization_joules,low_utilization_seconds,"
      "share.job_joules,share.others_joules,share.idle_joules,share.unattributed_joules";
  return entries_csv(std::move(json["devices"]), split(columns, ','), report.labels);
}

std::string regions_csv(const Report& report) {
  std::vector<std::string> columns = split(
      "path,name,count,seconds,joules,measured_joules,estimated_joules,self_joules,error_joules,"
      "resolved,joules_per_call",
      ',');
  for (const DeviceReport& device : report.devices) columns.push_back("joules." + device.id);
  std::map<std::string, double> units;
  for (const RegionReport& region : report.regions)
    units.insert(region.work.begin(), region.work.end());
  for (const auto& unit : units)
    columns.insert(columns.end(), {"work." + unit.first, "joules_per_unit." + unit.first});
  return entries_csv(std::move(result_json(report)["regions"]), columns, report.labels);
}

std::string functions_csv(const Report& report) {
  return entries_csv(functions_json(report),
                     split("name,file,line,seconds,joules,measured_joules,estimated_joules,self_"
                           "joules,error_joules,resolved,by_time",
                           ','),
                     report.labels);
}

SamplesCsv::SamplesCsv(const Report& report) {
  for (const RunReport& run : report.runs) keys_.insert(run.labels.begin(), run.labels.end());
}

std::string SamplesCsv::header() const {
  CsvRow row;
  for (const auto& key : keys_) row << "label." + key.first;
  return "start_seconds,seconds,device,method,in_total,joules,watts,low_joules,high_joules,"
         "utilization_percent,memory_bytes,temperature_celsius,clock_mhz,memory_clock_mhz,"
         "throttled" +
         (keys_.empty() ? "\n" : "," + row.finish({}, {}));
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
