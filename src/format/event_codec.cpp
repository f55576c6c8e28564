#include "format/event_codec.h"

#include <stdexcept>

#include "base/json.h"
#include "base/secrets.h"

namespace joulemark::detail::inline format_folder {

// NOLINTNEXTLINE(*-avoid-c-arrays)
NLOHMANN_JSON_SERIALIZE_ENUM(Fault::Kind, {{Fault::Kind::failure, "failure"},
                                           {Fault::Kind::spoiled, "spoiled"},
                                           {Fault::Kind::thinned, "thinned"}})

namespace {

using Input = nlohmann::json;

constexpr std::size_t most_channels = 4096;

void expect(bool condition) {
  if (!condition) throw std::out_of_range("a field of the sample log is out of range");
}

template <class Decode>
auto decode_json(std::string_view payload, Decode decode)
    -> std::optional<decltype(decode(Input{}))> {
  try {
    return decode(parse_json(payload));
  } catch (const Input::exception&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

std::int64_t integer_in(const Input& json, std::int64_t low, std::int64_t high) {
  expect(json.is_number_integer() && json >= low && json <= high);
  return json.get<std::int64_t>();
}

Nanos time_in(const Input& json) { return Nanos(integer_in(json, 0, latest_time.count())); }

Nanos span_in(const Input& json) { return Nanos(integer_in(json, 0, Nanos(24h).count())); }

double amount_in(const Input& json) {
  const auto amount = json.get<double>();
  expect(amount >= 0 && amount < 1e20);
  return amount;
}

std::optional<int> count_in(const Input& json) {
  if (json.is_null()) return std::nullopt;
  return static_cast<int>(integer_in(json, 0, 1'000'000'000));
}

Json device_out(const DeviceInfo& device) {
  Json json{{"id", device.id},           {"name", device.name},
            {"uuid", device.uuid},       {"sensor", device.backend},
            {"error", device.error},     {"in_total", device.in_total},
            {"shared", device.shared},   {"ceiling_watts", device.ceiling.value},
            {"aliases", device.aliases}, {"within", device.within}};
  if (!device.share_error.empty()) json["share_error"] = device.share_error;
  if (device.if_used) json["if_used"] = true;
  if (device.limit) json["limit_watts"] = device.limit->value;
  if (const auto& model = device.model) {
    json["model"] = {{"idle_watts", model->idle.value},
                     {"full_watts", model->full.value},
                     {"bend", model->bend},
                     {"low", model->low},
                     {"high", model->high},
                     {"basis", model->basis},
                     {"cpus", model->cpus},
                     {"reason", model->reason}};
  }
  return json;
}

DeviceInfo device_in(const Input& json) {
  DeviceInfo device{.id = json.at("id"),
                    .name = json.at("name"),
                    .uuid = json.at("uuid"),
                    .backend = json.at("sensor"),
                    .error = json.at("error"),
                    .in_total = json.at("in_total"),
                    .shared = json.at("shared"),
                    .ceiling = {amount_in(json.at("ceiling_watts"))},
                    .aliases = json.at("aliases").get<std::vector<std::string>>(),
                    .within = json.at("within"),
                    .share_error = json.value("share_error", ""),
                    .if_used = json.value("if_used", false)};
  if (json.contains("limit_watts")) device.limit = {amount_in(json.at("limit_watts"))};
  if (json.contains("model")) {
    const Input& model = json.at("model");
    device.model = PowerModel{.idle = {amount_in(model.at("idle_watts"))},
                              .full = {amount_in(model.at("full_watts"))},
                              .low = amount_in(model.at("low")),
                              .high = amount_in(model.at("high")),
                              .basis = model.at("basis"),
                              .cpus = model.at("cpus").get<std::vector<int>>(),
                              .reason = model.at("reason"),
                              .bend = amount_in(model.value("bend", Input(1)))};
  }
  return device;
}

Json channel_out(const Channel& channel) {
  return {{"device", channel.device},
          {"quantity", name_of(channel.quantity)},
          {"scale", channel.scale},
          {"range", channel.range},
          {"period_ns", channel.period.count()},
          {"window_ns", or_null(channel.averaging)},
          {"suspect", channel.suspect},
          {"source", channel.source}};
}

Channel channel_in(const Input& json, std::int64_t device_count) {
  const auto quantity = quantity_named(json.at("quantity").get<std::string>());
  if (!quantity) throw std::out_of_range("unknown quantity");
  const Input& window = json.at("window_ns");
  return {.quantity = *quantity,
          .scale = amount_in(json.at("scale")),
          .range = amount_in(json.at("range")),
          .period = span_in(json.at("period_ns")),
          .averaging = window.is_null() ? std::nullopt : std::optional(span_in(window)),
          .suspect = json.at("suspect"),
          .source = json.at("source"),
          .device = static_cast<std::uint32_t>(integer_in(json.at("device"), 0, device_count - 1))};
}

}  // namespace

std::string encode(const Header& header) {
  Json json{{"host", header.host},
            {"boot", header.boot},
            {"rank", or_null(header.rank)},
            {"ranks", or_null(header.ranks)},
            {"launch", header.launch},
            {"scopes", header.scopes},
            {"kernel_sensors", header.kernel_sensors},
            {"command", header.command},
            {"labels", header.labels},
            {"begin_ns", header.begin.count()},
            {"unix_begin_ns", header.wall_begin.count()},
            {"interval_ns", header.interval.count()},
            {"devices", Json::array()},
            {"channels", Json::array()},
            {"warnings", header.warnings}};
  for (const DeviceInfo& device : header.devices) json["devices"].push_back(device_out(device));
  for (const Channel& channel : header.channels) json["channels"].push_back(channel_out(channel));
  return dump(json);
}

std::string encode(const Fault& fault) {
  return dump({{"channel", fault.channel}, {"kind", fault.kind}, {"message", fault.message}});
}

std::string encode(const Ending& ending) {
  return dump({{"time_ns", ending.time.count()}, {"exit_status", or_null(ending.exit_status)}});
}

std::optional<Header> decode_header(std::string_view payload) {
  return decode_json(payload, [](const Input& json) {
    Header header{.host = json.at("host"),
                  .boot = json.at("boot"),
                  .rank = count_in(json.at("rank")),
                  .command = masked(json.at("command").get<std::vector<std::string>>()),
                  .labels = json.at("labels").get<Labels>(),
                  .begin = time_in(json.at("begin_ns")),
                  .wall_begin = time_in(json.at("unix_begin_ns")),
                  .interval = span_in(json.at("interval_ns")),
                  .ranks = count_in(json.value("ranks", Input())),
                  .launch = json.value("launch", ""),
                  .scopes = json.value("scopes", std::vector<std::string>{}),
                  .kernel_sensors = json.value("kernel_sensors", false)};
    expect(json.at("devices").size() <= most_channels);
    expect(json.at("channels").size() <= most_channels);
    for (const Input& device : json.at("devices")) header.devices.push_back(device_in(device));
    for (const Input& entry : json.at("channels")) {
      Channel channel = channel_in(entry, std::ssize(header.devices));
      expect(header.channel(channel.device, channel.quantity) == nullptr);
      header.channels.push_back(std::move(channel));
    }
    json.at("warnings").get_to(header.warnings);
    return header;
  });
}

std::optional<Fault> decode_fault(std::string_view payload, std::size_t channel_count) {
  return decode_json(payload, [&](const Input& json) {
    const auto last = static_cast<std::int64_t>(channel_count) - 1;
    return Fault{.channel = static_cast<std::uint32_t>(integer_in(json.at("channel"), 0, last)),
                 .message = json.at("message"),
                 .kind = json.value("kind", Fault::Kind::failure)};
  });
}

std::optional<Ending> decode_ending(std::string_view payload) {
  return decode_json(payload, [](const Input& json) {
    return Ending{time_in(json.at("time_ns")), count_in(json.at("exit_status"))};
  });
}

std::string encode(const Warning& warning) { return dump(warning); }

std::optional<Warning> decode_warning(std::string_view payload) {
  return decode_json(payload, [](const Input& json) { return json.get<Warning>(); });
}

}  // namespace joulemark::detail::inline format_folder
