#include "settings/settings.h"

#include "base/errors.h"
#include "base/text.h"
#include "footprint/footprint.h"

namespace joulemark::detail {
namespace {

std::string not_empty(std::string_view name, std::string_view value) {
  constexpr std::size_t longest = 4096;
  if (value.empty() || value.size() > longest) {
    throw UsageError(text("--{} is empty, or longer than {} bytes", name, longest),
                     "Give it a value, or leave it out");
  }
  return std::string(value);
}

Nanos parse_interval(std::string_view value) {
  const Nanos interval = parse_duration(value, "--interval");
  if (interval < 1ms || interval > 1h) {
    throw UsageError(text("--interval is {}", duration_text(interval)),
                     "Choose from 1ms to 1h; a number without a unit is in seconds");
  }
  return interval;
}

JobScope parse_scope(std::string_view value) {
  if (value == "tree") return JobScope::tree;
  if (value == "cgroup") return JobScope::cgroup;
  if (value == "none") return JobScope::none;
  throw UsageError("--job-scope is " + in_quotes(value), "Choose tree, cgroup or none");
}

}  // namespace

bool Settings::set(std::string_view name, std::string_view value) {
  if (name == "devices") {
    wanted.devices = parse_selectors(value, "--devices");
  } else if (name == "require") {
    wanted.required = parse_selectors(value, "--require");
  } else if (name == "sensors") {
    wanted.sensors = parse_backends(value);
  } else if (name == "no-estimates") {
    wanted.estimates = value == "false";
  } else if (name == "interval") {
    interval = parse_interval(value);
  } else if (name == "unit") {
    unit = parse_unit(value);
  } else if (name == "output") {
    output = not_empty(name, value);
  } else if (name == "json") {
    json = not_empty(name, value);
  } else if (name == "job") {
    job = not_empty(name, value);
  } else if (name == "job-scope") {
    wanted.scope = parse_scope(value);
  } else if (name == "label") {
    const std::size_t equals = value.find('=');
    if (equals == std::string_view::npos) {
      throw UsageError(text("the label {} has no value", in_quotes(value)),
                       "Write it as KEY=VALUE");
    }
    set_label(std::string(value.substr(0, equals)), std::string(value.substr(equals + 1)));
  } else {
    return set_rate(rates, name, value);
  }
  return true;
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

}  // namespace joulemark::detail
