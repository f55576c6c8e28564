#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "record/checkup.h"
#include "report/json.h"

namespace joulemark::cli {
namespace {

using namespace std::chrono_literals;
using detail::Checkup;
using detail::Device;
using detail::duration_text;
using detail::Finding;
using detail::Json;
using detail::text;

constexpr const char* frozen_remedy =
    "Nothing here can fix it: the hypervisor or the firmware shows a counter that it does not "
    "update. joulemark uses power readings or an estimate in its place";

/// A back end's finding, after its sensors have been watched.
struct Diagnosis {
  const Finding& finding;
  std::vector<const Checkup*> checkups;

  [[nodiscard]] bool frozen() const {
    return !checkups.empty() && std::ranges::all_of(checkups, &Checkup::frozen);
  }
  [[nodiscard]] std::string state() const {
    return frozen() ? "frozen" : std::string(name_of(finding.state));
  }
  [[nodiscard]] std::string reason() const {
    return frozen() ? "its counters do not move" : finding.reason;
  }
  [[nodiscard]] std::string remedy() const { return frozen() ? frozen_remedy : finding.remedy; }
};

std::string checkup_text(const Checkup& checkup) {
  if (checkup.spoiled()) return "not used: it " + checkup.finding.message;
  if (!checkup.cadence && checkup.changes == 0) return "not read";
  std::string words = checkup.frozen() ? "frozen" : "did not change";
  if (checkup.period) {
    words = text("updates every {}{}", duration_text(*checkup.period),
                 checkup.at_limit ? " or faster" : "");
  }
  if (const auto averaging = checkup.channel.averaging)
    words += ", averaged over " + duration_text(*averaging);
  if (checkup.failures > 0) words += text(", {} reads failed", checkup.failures);
  words += "; a read takes " + duration_text(checkup.latency);
  if (checkup.cadence > detail::Settings::default_interval && checkup.cpu_time > 100us)
    words += text(", so it is read every {}", duration_text(checkup.cadence.value_or(0ns)));
  return words;
}

std::string diagnosis_text(const Diagnosis& diagnosis, const detail::Style& style) {
  const std::string indent(22, ' ');
  std::string out = style.bold(text("{:<12}{:<8}", diagnosis.finding.backend, diagnosis.state()));
  out = std::string(detail::trim(out + "  " + detail::wrapped(diagnosis.reason(), indent))) + "\n";
  if (!diagnosis.remedy().empty())
    out += indent + detail::wrapped(diagnosis.remedy() + ".", indent) + "\n";
  std::vector<detail::Row> rows;
  for (const Checkup* checkup : diagnosis.checkups) {
    const detail::Quantity quantity = checkup->channel.quantity;
    const char* power = quantity == detail::Quantity::power ? "power" : "backup";
    rows.push_back({checkup->device, quantity == detail::Quantity::energy ? "counter" : power,
                    checkup_text(*checkup)});
  }
  for (const Device& device : diagnosis.finding.devices) {
    if (!device.measured() && diagnosis.reason().empty())
      rows.push_back({device.info.id, "failed", device.info.error});
  }
  return out + detail::table_text({rows, "lll"});
}

/// How `run` would get the device's energy.
std::string plan_for(const Device& device, const std::vector<Checkup>& checkups) {
  std::string method = device.info.model ? "estimate" : "unknown";
  for (const Checkup& checkup : checkups) {
    if (checkup.backend != device.info.backend || checkup.device != device.info.id ||
        checkup.frozen() || checkup.spoiled())
      continue;
    if (checkup.channel.quantity == detail::Quantity::energy) return "counter";
    method = "power";
  }
  const bool renamed = device.measured() && detail::kind_of(device.info.id) == "platform";
  return renamed && method == "unknown" && device.info.id.ends_with(device.info.backend) ? "power"
                                                                                         : method;
}

Json diagnosis_json(const Diagnosis& diagnosis) {
  Json channels = Json::array();
  for (const Checkup* checkup : diagnosis.checkups) {
    channels.push_back(
        {{"device", checkup->device},
         {"quantity", name_of(checkup->channel.quantity)},
         {"source", checkup->channel.source},
         {"frozen", checkup->frozen()},
         {"update_seconds", checkup->period ? Json(detail::seconds(*checkup->period)) : Json()},
         {"read_seconds", detail::seconds(checkup->latency)},
         {"read_cpu_seconds", detail::seconds(checkup->cpu_time)},
         {"poll_seconds", checkup->cadence ? Json(detail::seconds(*checkup->cadence)) : Json()},
         {"spoiled", checkup->spoiled()}});
  }
  return {{"sensor", diagnosis.finding.backend},
          {"state", diagnosis.state()},
          {"reason", detail::unless_empty(diagnosis.reason())},
          {"remedy", detail::unless_empty(diagnosis.remedy())},
          {"channels", channels}};
}

}  // namespace

int doctor_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  check_target(settings.json);
  const detail::Style style = summary_style(settings);
  const detail::Inventory inventory =
      discover(detail::System::current(), settings.wanted.sensors, true);
  const std::vector<Checkup> checkups = check_up(inventory, detail::Settings::default_interval);

  std::string out;
  Json json{{"schema", 1}, {"sensors", Json::array()}, {"devices", Json::array()}};
  for (const Finding& finding : inventory.findings) {
    Diagnosis diagnosis{finding};
    for (const Checkup& checkup : checkups) {
      if (checkup.backend == finding.backend) diagnosis.checkups.push_back(&checkup);
    }
    out += diagnosis_text(diagnosis, style);
    json["sensors"].push_back(diagnosis_json(diagnosis));
  }

  const detail::Selection selection = select(inventory, {});
  std::vector<detail::Row> rows;
  for (const Device& device : selection.devices) {
    const std::string method = plan_for(device, checkups);
    const auto& info = device.info;
    rows.push_back({info.id, method + (info.in_total ? "" : ", not in total"),
                    device.ordinals.empty()
                        ? info.name
                        : text("{} (cuda:{})", info.name, device.ordinals.front())});
    json["devices"].push_back({{"id", info.id},
                               {"name", info.name},
                               {"method", method == "unknown" ? Json() : Json(method)},
                               {"in_total", info.in_total}});
  }
  out += "\n" + style.bold("`joulemark run` would report:") + "\n";
  out += detail::table_text({rows, "lll"});
  show_summary(settings, out);
  for (const Finding& finding : inventory.findings) tell_warnings(finding.warnings);
  write_json(settings, detail::dump(json, 2) + "\n");
  select(inventory, {.required = settings.wanted.required});
  return 0;
}

}  // namespace joulemark::cli
