#include "report/json.h"

#include "base/json.h"
#include "model/device.h"
#include "report/advice.h"
#include "report/breakdown.h"
#include "report/function_output.h"
#include "report/serving_output.h"

namespace joulemark {
namespace {

using detail::Json;
using detail::or_null;
using detail::unless_empty;

Json share_json(const std::optional<DeviceShare>& share) {
  if (!share) return nullptr;
  return {{"method", "attributed"},
          {"job_joules", or_null(share->job)},
          {"others_joules", or_null(share->others)},
          {"idle_joules", or_null(share->idle)},
          {"unattributed_joules", share->unattributed.value},
          {"reason", unless_empty(share->reason)}};
}

Json device_json(const DeviceReport& device) {
  const auto& band = device.band;
  return {{"id", device.id},
          {"host", unless_empty(device.host)},
          {"name", device.name},
          {"uuid", unless_empty(device.uuid)},
          {"sensor", unless_empty(device.sensor)},
          {"method", device.method ? Json(detail::name_of(*device.method)) : Json()},
          {"in_total", device.in_total},
          {"shared", device.shared},
          {"joules", or_null(device.joules)},
          {"mean_watts", or_null(device.mean_watts)},
          {"low_joules", band ? Json(band->low.value) : Json()},
          {"high_joules", band ? Json(band->high.value) : Json()},
          {"gap_seconds", device.gap.count()},
          {"error", unless_empty(device.error)},
          {"rejected_readings", device.rejected_readings},
          {"sensor_window_seconds", or_null(device.sensor_window)},
          {"mean_utilization_percent", or_null(device.mean_utilization_percent)},
          {"mean_memory_bytes", or_null(device.mean_memory_bytes)},
          {"peak_memory_bytes", or_null(device.peak_memory_bytes)},
          {"peak_temperature_celsius", or_null(device.peak_temperature_celsius)},
          {"mean_clock_mhz", or_null(device.mean_clock_mhz)},
          {"throttled_seconds", or_null(device.throttled)},
          {"low_utilization_joules", or_null(device.low_utilization_joules)},
          {"low_utilization_seconds", or_null(device.low_utilization)},
          {"share", share_json(device.share)},
          {"used", or_null(device.used)}};
}

Json region_json(const RegionReport& region) {
  const auto each = [&](double count) {
    return region.joules && count > 0 ? Json(region.joules->value / count) : Json();
  };
  Json per_unit = Json::object();
  for (const auto& [unit, count] : region.work) per_unit[unit] = each(count);
  Json devices = Json::object();
  for (const auto& [id, joules] : region.devices) devices[id] = or_null(joules);
  Json json{{"name", region.name},
            {"path", region.path},
            {"count", region.count},
            {"seconds", region.seconds.count()},
            {"joules", or_null(region.joules)},
            {"measured_joules", or_null(region.measured_joules)},
            {"estimated_joules", or_null(region.estimated_joules)},
            {"self_joules", or_null(region.self_joules)},
            {"error_joules", or_null(region.error_joules)},
            {"resolved", region.resolved},
            {"joules_per_call", each(static_cast<double>(region.count))},
            {"work", region.work},
            {"joules_per_unit", per_unit},
            {"devices", devices}};
  if (!region.phase.empty())
    json.update({{"phase", region.phase},
                 {"module_type", unless_empty(region.module_type)},
                 {"isolated", region.isolated}});
  return json;
}

Json run_json(const RunReport& run) {
  return {{"host", unless_empty(run.host)}, {"rank", or_null(run.rank)},
          {"command", run.command},         {"exit_status", or_null(run.exit_status)},
          {"labels", run.labels},           {"seconds", run.seconds.count()},
          {"finished", run.finished},       {"job_joules", or_null(run.job_joules)}};
}

template <class Item>
Json list_json(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json footprint_json(const Footprint& footprint) {
  const Rates& rates = footprint.rates;
  Json json{{"pue", rates.pue.value_or(1)},
            {"facility_joules", or_null(footprint.facility_joules)}};
  if (rates.carbon_intensity || !rates.carbon_intensity_file.empty() || footprint.co2e_grams) {
    json["carbon_intensity"] = or_null(rates.carbon_intensity);
    json["carbon_intensity_column"] = unless_empty(footprint.intensity_column);
    json["co2e_grams"] = or_null(footprint.co2e_grams);
  }
  if (rates.price) {
    json["price"] = *rates.price;
    json["cost"] = or_null(footprint.cost);
  }
  return json;
}

}  // namespace

Json detail::unless_empty(const std::string& words) { return words.empty() ? Json() : Json(words); }

Json detail::totals_json(const Report& report) {
  return {{"schema", 1},
          {"seconds", report.timed ? Json(report.seconds.count()) : Json()},
          {"complete", report.complete},
          {"joules", or_null(report.joules)},
          {"measured_joules", or_null(report.measured_joules)},
          {"estimated_joules", or_null(report.estimated_joules)},
          {"mean_watts", or_null(mean_power(report))},
          {"unmarked_joules", or_null(report.unmarked_joules)}};
}

Json detail::result_json(const Report& report) {
  Json json = totals_json(report);
  json["labels"] = report.labels;
  json["devices"] = list_json(report.devices, device_json);
  json["regions"] = list_json(report.regions, region_json);
  json["runs"] = list_json(report.runs, run_json);
  json["warnings"] = report.warnings;
  json["advice"] = advice_json(advice_on(report, {}));
  if (report.footprint) json["footprint"] = footprint_json(*report.footprint);
  if (report.serving) json["serving"] = serving_json(*report.serving);
  if (!report.functions.empty()) {
    json["outside_functions_joules"] = or_null(report.outside_functions_joules);
    json["gpu_function"] = unless_empty(report.gpu_function);
    json["functions"] = functions_json(report);
  }
  if (report.timed) return json;
  for (const char* list : {"regions", "runs"}) {
    for (Json& entry : json[list]) entry["seconds"] = nullptr;
  }
  return json;
}

std::string detail::result_text(const Json& json, const Report& report) {
  std::string out = dump(json, 2);
  if (!report.serving) return out + "\n";
  out.replace(out.size() - 2, 2, ",\n  \"requests\": [");
  for (const RequestReport& request : report.requests)
    out.append(&request == report.requests.data() ? "\n    " : ",\n    ")
        .append(dump(request_json(request)));
  out += "\n  ]\n}\n";
  return out;
}

std::string to_json(const Report& report) {
  return detail::result_text(detail::result_json(report), report);
}

}  // namespace joulemark
