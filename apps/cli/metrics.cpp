#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "python_program.h"

namespace joulemark::cli {

using detail::Json;
using detail::UsageError;
using namespace std::chrono_literals;

int metrics_command(const Arguments& arguments) {
  const auto textfile = arguments.option("textfile");
  if (textfile ? arguments.option("listen") : arguments.option("every"))
    throw UsageError("--listen is for serving, and --every for --textfile", "Choose one way");
  if (textfile && (textfile->empty() || textfile == "-"))
    throw UsageError("--textfile names no file", "Name one that ends in .prom");
  check_label_names(arguments.settings.labels, {"device", "kind", "name", "uuid"});
  detail::Settings settings = arguments.settings;
  // Finer readings of RAPL would be a side channel for whoever may scrape.
  if (const detail::Nanos interval = settings.interval.emplace(settings.interval.value_or(100ms));
      interval < 100ms)
    throw UsageError("--interval is " + detail::duration_text(interval), "Give at least 100ms");
  const Json plan{
      {"options", measuring_options(settings)},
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
