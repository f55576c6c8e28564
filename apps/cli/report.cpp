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

void print_samples(const detail::Profile& profile) {
  std::string pending;
  samples_csv(profile, [&](std::string_view row) {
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
  std::ignore = arguments.choice("by", {"device"});
  check_json_target(settings);
  const std::vector<detail::Path> paths(arguments.operands.begin(), arguments.operands.end());
  const detail::Profile profile =
      analyze(narrowed(open_paths(paths, import_options(arguments)), settings));
  const Report& report = profile.report;

  // Standard output holds one thing only, so that a program can read it.
  if (settings.json == "-") {
    if (format == "text") tell(summary(report, style_for(STDERR_FILENO, settings)));
  } else if (format == "text") {
    print(summary(report, style_for(STDOUT_FILENO, settings)));
  } else if (format == "json") {
    print(to_json(report));
  } else {
    tell_warnings(report.warnings);
    totals ? print(detail::devices_csv(report)) : print_samples(profile);
  }
  write_json(settings, to_json(report));
  return 0;
}

}  // namespace joulemark::cli
