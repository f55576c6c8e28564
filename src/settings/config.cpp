#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "settings/settings.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline settings_folder {
namespace {

using Config = nlohmann::json;

Config read_config(const Path& path) {
  constexpr std::size_t largest = std::size_t{1} << 20U;
  const auto content = LineReader(path).rest(largest);
  if (!content) throw UsageError("it is larger than 1 MiB", "Check the path");
  constexpr const char* example =
      R"(Write one object, such as {"devices": "gpu", "interval": "50ms"})";
  try {
    Config config = parse_json(*content);
    if (!config.is_object()) throw UsageError("it does not hold a JSON object", example);
    return config;
  } catch (const Config::exception& error) {
    throw UsageError("it is not valid JSON: " + printable(reason_of(error)), example);
  }
}

/// A value as it would be typed on the command line.
std::string as_typed(const std::string& key, const Config& value) {
  if (value.is_string()) return value;
  if (value.is_number() || value.is_boolean()) return dump(value);
  if (!value.is_array() || !std::ranges::all_of(value, &Config::is_string)) {
    throw UsageError(text("{} has the wrong type", in_quotes(key)),
                     "Give text, a number or a list of texts");
  }
  return join(value.get<std::vector<std::string>>(), ",");
}

/// Our name for a key. Some are EA2P's, whose "frequency" is really a period in seconds.
std::string option_named(const std::string& key) {
  std::string name = lower(trim(key));
  std::ranges::replace(name, '_', '-');
  if (name == "devices-list") return "devices";
  if (name == "sampling-freq") return "interval";
  if (name == "energy-unit") return "unit";
  return name == "labels" ? "label" : name;
}

void apply_labels(const Config& labels, Settings& settings) {
  for (const auto& entry : labels.items()) {
    const std::string value = as_typed("labels", entry.value());
    if (labels.is_object()) {
      settings.set_label(entry.key(), value);
    } else {
      settings.set("label", value);
    }
  }
}

void apply_entry(const std::string& key, const Config& value, Settings& settings) {
  const std::string name = option_named(key);
  if (value.is_null()) return;
  if (name == "label") {
    apply_labels(value, settings);
  } else if (name == "estimates" || name == "no-estimates") {
    if (!value.is_boolean()) {
      throw UsageError(text("{} has the wrong type", in_quotes(key)), "Give true or false");
    }
    settings.wanted.estimates = value.get<bool>() == (name == "estimates");
  } else if (!settings.set(name, as_typed(key, value))) {
    throw UsageError(text("{} is not an option", in_quotes(key)),
                     "Use devices, sensors, require, interval, unit, no_estimates, labels, output, "
                     "json, job, job_scope, carbon_intensity, price or pue");
  }
  if (name == "unit" && contains(lower(key), "energy")) settings.log_unit = settings.unit.symbol;
}

}  // namespace

void apply_config(const Path& path, Settings& settings) {
  try {
    const Config config = read_config(path);
    std::map<std::string, std::string> keys;
    for (const auto& entry : config.items()) {
      const auto [other, added] = keys.emplace(option_named(entry.key()), entry.key());
      if (!added) {
        throw UsageError(
            text("{} and {} set the same option", in_quotes(other->second), in_quotes(entry.key())),
            "Remove one");
      }
      apply_entry(entry.key(), entry.value(), settings);
    }
  } catch (const UsageError& error) {
    throw UsageError(text("in the config file {}, {}", in_quotes(path.native()), error.cause()),
                     error.remedy());
  }
}

}  // namespace joulemark::detail::inline settings_folder
