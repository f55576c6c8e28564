#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "footprint/footprint.h"
#include "load/load.h"
#include "report/csv.h"
#include "report/flame_export.h"
#include "report/serving_output.h"
#include "report/summary.h"
#include "report/trace.h"

namespace joulemark::cli {
namespace {

using Write = std::function<void(std::string_view)>;

void print_stream(const Report& report, void (*produce)(const Report&, const Write&)) {
  if (!report.timed)
    throw Error("the log has no times, and so no samples", "Use --by region, or --format json");
  std::string pending;
  produce(report, [&](std::string_view part) {
    pending += part;
    if (pending.size() > 65536) print(std::exchange(pending, ""));
  });
  print(pending);
}

/// `kind` is a format, or what a CSV of totals is by.
void print_export(const Report& report, const std::string& kind) {
  if (kind == "csv" || kind == "trace")
    return print_stream(report, kind == "csv" ? detail::samples_csv : detail::write_trace);
  const std::map<std::string, std::string (*)(const Report&)> writers{
      {"device", detail::devices_csv},
      {"region", detail::regions_csv},
      {"request", detail::requests_csv},
      {"function", detail::functions_csv},
      {"speedscope", detail::speedscope_profile},
      {"pprof", detail::pprof_profile}};
  print(writers.at(kind)(report));
}

}  // namespace

int report_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const bool totals = arguments.option("by").has_value();
  const std::string format =
      totals && !arguments.option("format") ? "csv" : arguments.choice("format");
  if (totals && !detail::contains("csv text json", format))
    throw detail::UsageError("--format is " + detail::in_quotes(format),
                             "With --by, choose from csv, text, json");
  const std::string by = arguments.choice("by");
  const detail::ImportOptions options = arguments.import_options();
  check_target(settings.json, arguments.inputs());
  detail::check_rates(settings.rates);
  const Report report =
      report_on(detail::open_paths({arguments.operands.begin(), arguments.operands.end()}, options),
                options, settings);

  if (format == "text") {
    show_summary(settings, summary(report, summary_style(settings)));
  } else if (format == "json" && settings.json != "-") {
    print(to_json(report));
  } else if (settings.json != "-") {
    tell_warnings(report.warnings);
    if (totals && by == "function" && report.functions.empty())
      tell_error("this has no functions. Record them with `joulemark run --functions -o DIR`.");
    print_export(report, totals ? by : format);
  }
  if (!settings.json.empty()) write_json(settings, to_json(report));
  return 0;
}

}  // namespace joulemark::cli
