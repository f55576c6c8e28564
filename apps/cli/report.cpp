#include <unistd.h>

#include "api/load.h"
#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "report/csv.h"
#include "report/summary.h"

namespace joulemark::cli {
namespace {

detail::ImportOptions import_options(const Arguments& arguments) {
  detail::ImportOptions options{
      .columns = detail::split(arguments.option("columns").value_or(""), ','),
      .interval = arguments.settings.interval};
  if (const auto gpus = arguments.option("gpus")) {
    options.gpus = detail::number_after(*gpus, "");
    if (options.gpus < 1 || options.gpus > 256) {
      throw detail::UsageError("--gpus is " + detail::in_quotes(*gpus),
                               "Give a number from 1 to 256");
    }
  }
  return options;
}

void print_samples(const Report& report) {
  std::string pending;
  detail::samples_csv(report, [&](std::string_view row) {
    pending += row;
    if (pending.size() > 65536) print(std::exchange(pending, ""));
  });
  print(pending);
}

}  // namespace

int report_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const bool totals = arguments.option("by").has_value();
  const std::string format = totals ? arguments.choice("format", {"csv", "text", "json"})
                                    : arguments.choice("format", {"text", "json", "csv"});
  const bool by_region = arguments.choice("by", {"device", "region"}) == "region";
  LoadOptions options{.regions = arguments.option("regions").value_or("")};
  if (const auto window = arguments.option("sensor-window"))
    options.sensor_window = detail::parse_duration(*window, "--sensor-window");
  const std::vector<detail::Path> paths(arguments.operands.begin(), arguments.operands.end());
  std::vector<detail::Path> inputs = paths;
  inputs.push_back(options.regions);
  check_json_target(settings, inputs);
  const Report report =
      report_on(narrowed(open_paths(paths, import_options(arguments)), settings), options);

  // Standard output holds one thing only, so that a program can read it.
  if (settings.json == "-") {
    if (format == "text") tell(summary(report, style_for(STDERR_FILENO, settings)));
  } else if (format == "text") {
    print(summary(report, style_for(STDOUT_FILENO, settings)));
  } else if (format == "json") {
    print(to_json(report));
  } else {
    tell_warnings(report.warnings);
    totals ? print(by_region ? detail::regions_csv(report) : detail::devices_csv(report))
           : print_samples(report);
  }
  write_json(settings, to_json(report));
  return 0;
}

}  // namespace joulemark::cli
