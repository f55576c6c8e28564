#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/device.h"
#include "model/request.h"
#include "report/json.h"

namespace joulemark::detail::inline report_folder {
namespace {

using Stored = nlohmann::json;

/// Nothing for a key that is null or absent.
template <class Value>
std::optional<Value> stored(const Stored& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  if constexpr (std::is_same_v<Value, std::string>) {
    return found->template get<std::string>();
  } else {
    const auto number = found->template get<double>();
    if (number < 0 || number > 1e18) {
      throw Error(text("a result has {} for {}", number, key), "Use the file as it was written");
    }
    return Value{number};
  }
}

template <class Value>
std::optional<Value> stored_signed(const Stored& object, const char* key) {
  const Stored number = object.value(key, Stored());
  return number.is_null() ? std::nullopt : std::optional(Value{number.get<double>()});
}

std::string stored_text(const Stored& object, const char* key) {
  return stored<std::string>(object, key).value_or("");
}

std::uint64_t stored_count(const Stored& object, const char* key) {
  return static_cast<std::uint64_t>(stored<double>(object, key).value_or(0));
}

template <class Whole>
std::optional<Whole> stored_whole(const Stored& object, const char* key) {
  if (!stored<double>(object, key)) return std::nullopt;
  return static_cast<Whole>(
      std::min<std::uint64_t>(stored_count(object, key), std::numeric_limits<Whole>::max()));
}

const Stored& stored_list(const Stored& object, const char* key) {
  static const Stored none = Stored::array();
  return object.contains(key) ? object.at(key) : none;
}

DeviceReport stored_device(const Stored& json) {
  DeviceReport device{
      .id = json.at("id"),
      .host = stored_text(json, "host"),
      .name = stored_text(json, "name"),
      .uuid = stored_text(json, "uuid"),
      .sensor = stored_text(json, "sensor"),
      .error = stored_text(json, "error"),
      .in_total = json.at("in_total"),
      .shared = json.value("shared", false),
      .joules = stored<Joules>(json, "joules"),
      .mean_watts = stored<Watts>(json, "mean_watts"),
      .gap = stored<Seconds>(json, "gap_seconds").value_or(0s),
      .sensor_window = stored<Seconds>(json, "sensor_window_seconds"),
      .rejected_readings = stored_count(json, "rejected_readings"),
      .mean_utilization_percent = stored<double>(json, "mean_utilization_percent"),
      .mean_memory_bytes = stored<double>(json, "mean_memory_bytes"),
      .peak_memory_bytes = stored<double>(json, "peak_memory_bytes"),
      .peak_temperature_celsius = stored_signed<double>(json, "peak_temperature_celsius"),
      .mean_clock_mhz = stored<double>(json, "mean_clock_mhz"),
      .throttled = stored<Seconds>(json, "throttled_seconds"),
      .low_utilization_joules = stored<Joules>(json, "low_utilization_joules"),
      .low_utilization = stored<Seconds>(json, "low_utilization_seconds")};
  for (const Method method : {Method::counter, Method::power, Method::estimate}) {
    if (stored<std::string>(json, "method") == name_of(method)) device.method = method;
  }
  if (json.value("used", Stored()).is_boolean()) device.used = json.at("used").get<bool>();
  const auto low = stored<Joules>(json, "low_joules");
  const auto high = stored<Joules>(json, "high_joules");
  if (low && high) device.band = {*low, *high};
  if (const Stored share = json.value("share", Stored()); share.is_object()) {
    device.share = {stored<Joules>(share, "job_joules"), stored<Joules>(share, "others_joules"),
                    stored<Joules>(share, "idle_joules"),
                    stored<Joules>(share, "unattributed_joules").value_or(Joules{}),
                    stored_text(share, "reason")};
  }
  return device;
}

RegionReport stored_region(const Stored& json, std::vector<std::string>& ancestors) {
  RegionReport region;
  region.name = json.at("name");
  region.path = json.at("path");
  while (!ancestors.empty() && ancestors.back() + "/" + region.name != region.path)
    ancestors.pop_back();
  region.depth = ancestors.size();
  ancestors.push_back(region.path);
  region.count = stored_count(json, "count");
  region.seconds = stored<Seconds>(json, "seconds").value_or(0s);
  region.joules = stored<Joules>(json, "joules");
  region.measured_joules = stored<Joules>(json, "measured_joules");
  region.estimated_joules = stored<Joules>(json, "estimated_joules");
  region.self_joules = stored<Joules>(json, "self_joules");
  region.error_joules = stored<Joules>(json, "error_joules");
  region.resolved = json.at("resolved");
  region.phase = json.value("phase", "");
  region.module_type = stored_text(json, "module_type");
  region.isolated = json.value("isolated", false);
  const Stored work = json.value("work", Stored::object());
  for (const auto& entry : work.items())
    region.work[entry.key()] = stored<double>(work, entry.key().c_str()).value_or(0);
  const Stored devices = json.value("devices", Stored::object());
  for (const auto& entry : devices.items())
    region.devices[entry.key()] = stored<Joules>(devices, entry.key().c_str());
  return region;
}

FunctionReport stored_function(const Stored& json) {
  const auto joules = [&](const char* key) { return stored<Joules>(json, key).value_or(Joules{}); };
  return {json.at("name"),
          stored_text(json, "file"),
          stored_whole<int>(json, "line").value_or(0),
          stored<Seconds>(json, "seconds").value_or(0s),
          joules("joules"),
          joules("measured_joules"),
          joules("estimated_joules"),
          joules("error_joules"),
          joules("self_joules"),
          json.at("resolved"),
          json.at("by_time")};
}

RequestTotals stored_totals(const Stored& json) {
  const auto count = [&](const char* key) {
    return static_cast<std::int64_t>(stored<double>(json, key).value_or(0));
  };
  const auto per_token = [&](const std::string& key) {
    const auto joules = stored<Joules>(json, key.c_str());
    const Joules error = stored<Joules>(json, ("error_" + key).c_str()).value_or(Joules{});
    return joules ? std::optional(TokenEnergy{*joules, error}) : std::nullopt;
  };
  return {static_cast<std::uint64_t>(count("count")),
          count("input_tokens"),
          count("cached_tokens"),
          count("output_tokens"),
          stored<Joules>(json, "prefill_joules").value_or(Joules{}),
          stored<Joules>(json, "decode_joules").value_or(Joules{}),
          per_token("joules_per_input_token"),
          per_token("joules_per_output_token"),
          stored<Joules>(json, "joules_per_request")};
}

constexpr std::array states{RequestState::unfinished, RequestState::done, RequestState::failed,
                            RequestState::cancelled};

RequestReport stored_request(const Stored& json) {
  RequestReport request{.id = json.at("id"),
                        .model = stored_text(json, "model"),
                        .tokens = {stored_whole<std::int64_t>(json, "input_tokens"),
                                   stored_whole<std::int64_t>(json, "output_tokens"),
                                   stored_whole<std::int64_t>(json, "cached_tokens").value_or(0)},
                        .start = stored_signed<Seconds>(json, "start_seconds").value_or(0s),
                        .first_token = stored_signed<Seconds>(json, "first_token_seconds"),
                        .end = stored_signed<Seconds>(json, "end_seconds").value_or(0s),
                        .joules = stored<Joules>(json, "joules"),
                        .prefill_joules = stored<Joules>(json, "prefill_joules"),
                        .decode_joules = stored<Joules>(json, "decode_joules"),
                        .error_joules = stored<Joules>(json, "error_joules"),
                        .resolved = json.at("resolved"),
                        .concurrency = json.at("concurrency")};
  for (const RequestState state : states) {
    if (stored_text(json, "state") == name_of(state)) request.state = state;
  }
  return request;
}

RunReport stored_run(const Stored& json) {
  return {stored_text(json, "host"),
          stored_whole<int>(json, "rank"),
          masked(json.at("command").get<std::vector<std::string>>()),
          stored_whole<int>(json, "exit_status"),
          json.value("labels", Labels{}),
          stored<Seconds>(json, "seconds").value_or(0s),
          json.at("finished"),
          stored<Joules>(json, "job_joules")};
}

Footprint stored_footprint(const Stored& json) {
  const auto pue = stored<double>(json, "pue");
  return {{.carbon_intensity = stored<double>(json, "carbon_intensity"),
           .price = stored_signed<double>(json, "price"),
           .pue = pue > 1 ? pue : std::nullopt},
          stored<Joules>(json, "facility_joules"),
          stored<double>(json, "co2e_grams"),
          stored_signed<double>(json, "cost"),
          stored_text(json, "carbon_intensity_column")};
}

Serving stored_serving(const Stored& json) {
  Serving serving{stored_totals(json),
                  stored<Joules>(json, "idle_joules"),
                  {},
                  json.at("resolved"),
                  stored_signed<Seconds>(json, "clock_offset_seconds").value_or(0s)};
  for (const RequestState state : states) {
    if (const auto count = stored<double>(json.at("states"), std::string(name_of(state)).c_str()))
      serving.states[state] = static_cast<std::uint64_t>(*count);
  }
  for (const auto& model : json.at("models").items())
    serving.models[model.key()] = stored_totals(model.value());
  for (const Stored& level : stored_list(json, "by_concurrency")) {
    serving.by_concurrency.push_back(
        {stored<double>(level, "concurrency").value_or(1), stored_count(level, "count"),
         stored<Joules>(level, "joules_per_output_token").value_or(Joules{}),
         stored<double>(level, "output_tokens_per_second").value_or(0),
         stored<Seconds>(level, "token_latency_seconds"),
         stored<Seconds>(level, "first_token_latency_seconds")});
  }
  return serving;
}

}  // namespace

Report result_from_json(const nlohmann::json& json) {
  if (json.value("schema", 1) != 1)
    throw Error("a result is from a later joulemark", "Upgrade joulemark");
  const auto length = stored<Seconds>(json, "seconds");
  Report report{.seconds = length.value_or(0s),
                .timed = length.has_value(),
                .complete = json.at("complete"),
                .joules = stored<Joules>(json, "joules"),
                .measured_joules = stored<Joules>(json, "measured_joules"),
                .estimated_joules = stored<Joules>(json, "estimated_joules"),
                .unmarked_joules = stored<Joules>(json, "unmarked_joules"),
                .labels = json.value("labels", Labels{})};
  for (const Stored& device : json.at("devices")) report.devices.push_back(stored_device(device));
  std::vector<std::string> ancestors;
  for (const Stored& region : stored_list(json, "regions"))
    report.regions.push_back(stored_region(region, ancestors));
  for (const Stored& run : stored_list(json, "runs")) report.runs.push_back(stored_run(run));
  for (const Stored& request : stored_list(json, "requests"))
    report.requests.push_back(stored_request(request));
  if (json.contains("footprint")) report.footprint = stored_footprint(json.at("footprint"));
  for (const Stored& function : stored_list(json, "functions"))
    report.functions.push_back(stored_function(function));
  report.outside_functions_joules = stored<Joules>(json, "outside_functions_joules");
  report.gpu_function = stored_text(json, "gpu_function");
  if (json.contains("serving")) report.serving = stored_serving(json.at("serving"));
  stored_list(json, "warnings").get_to(report.warnings);
  return report;
}

}  // namespace joulemark::detail::inline report_folder
