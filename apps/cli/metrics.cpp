#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "python_program.h"

namespace joulemark::cli {
namespace {

using detail::in_quotes;
using detail::Json;
using detail::text;
using detail::UsageError;
using namespace std::chrono_literals;

void check_label_names(const Labels& labels) {
  const auto allowed = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_');
  };
  for (const auto& entry : labels) {
    const std::string& key = entry.first;
    const bool ours = key == "device" || key == "kind" || key == "name" || key == "uuid";
    if (!ours && std::ranges::all_of(key, allowed) && !key.starts_with("__") &&
        (key.front() < '0' || key.front() > '9'))
      continue;
    throw UsageError(
        text("{} cannot name a label of a metric", in_quotes(key)),
        "Use letters, digits and _, with a letter first; device, kind, name and uuid are taken");
  }
}

Json measuring_options(const detail::Settings& settings) {
  // Finer readings of RAPL would be a side channel for whoever may scrape.
  const detail::Nanos interval = settings.interval.value_or(100ms);
  if (interval < 100ms)
    throw UsageError("--interval is " + detail::duration_text(interval), "Give at least 100ms");
  const detail::Wanted& wanted = settings.wanted;
  Json options{{"interval", text("{}", detail::seconds(interval))},
               {"no-estimates", wanted.estimates ? "false" : "true"}};
  for (const auto& [name, list] :
       {std::pair("devices", wanted.devices), std::pair("sensors", wanted.sensors),
        std::pair("require", wanted.required)}) {
    if (!list.empty()) options[name] = detail::join(list, ",");
  }
  return options;
}

}  // namespace

int metrics_command(const Arguments& arguments) {
  const auto textfile = arguments.option("textfile");
  if (textfile ? arguments.option("listen") : arguments.option("every"))
    throw UsageError("--listen is for serving, and --every for --textfile", "Choose one way");
  if (textfile && (textfile->empty() || textfile == "-"))
    throw UsageError("--textfile names no file", "Name one that ends in .prom");
  check_label_names(arguments.settings.labels);
  const Json plan{
      {"options", measuring_options(arguments.settings)},
      {"labels", arguments.settings.labels},
      {"address", listen_address(arguments.option("listen").value_or("9877"))},
      {"textfile", detail::or_null(textfile)},
      {"every",
       detail::seconds(std::max<detail::Nanos>(
           detail::parse_duration(arguments.option("every").value_or("15s"), "--every"), 100ms))}};
  if (textfile) check_target(*textfile);
  become_python_program("_metrics", "metrics", detail::dump(plan));
}

}  // namespace joulemark::cli
