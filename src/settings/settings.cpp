#include "settings/settings.h"

#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "footprint/footprint.h"

namespace joulemark::detail::inline settings_folder {
namespace {

std::string not_empty(std::string_view name, std::string_view value) {
  constexpr std::size_t longest = 4096;
  if (value.empty() || value.size() > longest) {
    throw UsageError(text("--{} is empty, or longer than {} bytes", name, longest),
                     "Give it a value, or leave it out");
  }
  return std::string(value);
}

JobScope parse_scope(std::string_view value) {
  if (value == "tree") return JobScope::tree;
  if (value == "cgroup") return JobScope::cgroup;
  if (value == "none") return JobScope::none;
  throw UsageError("--job-scope is " + in_quotes(value), "Choose tree, cgroup or none");
}

void add_label(Settings& settings, std::string_view value) {
  const std::size_t equals = value.find('=');
  if (equals == std::string_view::npos)
    throw UsageError(text("the label {} has no value", in_quotes(value)), "Write it as KEY=VALUE");
  settings.set_label(std::string(value.substr(0, equals)), std::string(value.substr(equals + 1)));
}

struct Setting {
  Option option;
  void (*set)(Settings& to, std::string_view value) = nullptr;
};

constexpr auto all_settings = std::to_array<Setting>({
    {{"output", 'o', "DIR", "keep the recording in a new folder", "", Completion::folder},
     [](auto& to, auto value) { to.output = not_empty("output", value); }},
    {{"json", 0, "FILE", "also write the result as JSON; - is standard output", "",
      Completion::file},
     [](auto& to, auto value) { to.json = not_empty("json", value); }},
    {{"label", 0, "KEY=VALUE", "keep a label with the result; may be repeated"}, add_label},
    {{"devices", 0, "LIST", "what to measure, such as gpu:0,cuda:1,cpu,ram",
      "gpu cuda cpu ram platform"},
     [](auto& to, auto value) { to.wanted.devices = parse_selectors(value, "--devices"); }},
    {{"sensors", 0, "LIST", "use only these back ends; doctor lists them",
      "nvml amdgpu intel_gpu powercap perf amd_energy daemon grace jetson cray acpi battery"},
     [](auto& to, auto value) { to.wanted.sensors = parse_backends(value); }},
    {{"require", 0, "LIST", "fail at once unless these devices are measured",
      "gpu cpu ram platform"},
     [](auto& to, auto value) { to.wanted.required = parse_selectors(value, "--require"); }},
    {{"interval", 0, "TIME", "time between readings (default 20ms)"},
     [](auto& to, auto value) { to.set_interval(parse_duration(value, "--interval")); }},
    {{"no-estimates", 0, "", "leave out a CPU or RAM that has no sensor"},
     [](auto& to, auto value) { to.wanted.estimates = value == "false"; }},
    {{"unit", 0, "UNIT", "J, Wh or kWh, for text", "J Wh kWh"},
     [](auto& to, auto value) { to.unit = parse_unit(value); }},
    {{"job", 0, "ID", "let runs with the same ID share the -o folder"},
     [](auto& to, auto value) { to.job = not_empty("job", value); }},
    {{"job-scope", 0, "SCOPE", "whose share to show: tree (default), cgroup or none",
      "tree cgroup none"},
     [](auto& to, auto value) { to.wanted.scope = parse_scope(value); }},
    {{"carbon-intensity", 0, "G", "add CO2e: grams per kWh, or an Electricity Maps CSV", "",
      Completion::file},
     [](auto& to, auto value) { set_rate(to.rates, "carbon-intensity", value); }},
    {{"price", 0, "AMOUNT", "add the cost, at this price per kWh"},
     [](auto& to, auto value) { set_rate(to.rates, "price", value); }},
    {{"pue", 0, "FACTOR", "add the facility's overhead to CO2e and cost"},
     [](auto& to, auto value) { set_rate(to.rates, "pue", value); }},
    // It is applied before all others, wherever it stands.
    {{"config", 0, "FILE", "read options from a JSON file", "", Completion::file}},
});

const Setting* setting_named(std::string_view name) {
  return std::ranges::find(all_settings, name, [](const Setting& row) { return row.option.name; });
}

}  // namespace

std::vector<Option> setting_rows(std::string_view names) {
  std::vector<Option> rows;
  for (const std::string& name : split(names, ' ')) rows.push_back(setting_named(name)->option);
  return rows;
}

bool Settings::set(std::string_view name, std::string_view value) {
  const Setting* row = setting_named(name);
  if (row == all_settings.end() || row->set == nullptr) return false;
  row->set(*this, value);
  return true;
}

void Settings::set_interval(Seconds length) {
  if (std::isnan(length.count()) || length < 1ms || length > 1h) {
    throw UsageError(text("--interval is {} s", length.count()),
                     "Choose from 1ms to 1h; a number without a unit is in seconds");
  }
  interval = nanos(length);
}

void Settings::set_label(const std::string& key, const std::string& value) {
  constexpr std::size_t most = 256;
  constexpr std::size_t longest = 4096;
  if (key.empty()) throw UsageError("a label has no key", "Write it as KEY=VALUE");
  if (key.size() + value.size() > longest || (labels.size() == most && !labels.contains(key))) {
    throw UsageError(text("the label {} is past the limit", in_quotes(key)),
                     text("Give at most {} labels, of up to {} bytes each", most, longest));
  }
  labels[key] = value;
}

}  // namespace joulemark::detail::inline settings_folder
