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

}  // namespace

int report_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const bool totals = arguments.option("by").has_value();
  const std::string format =
      totals && !arguments.option("format") ? "csv" : arguments.choice("format");
  const bool is_flame = format == "speedscope" || format == "pprof";
  if (totals && (format == "trace" || is_flame))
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
  } else if (is_flame && settings.json != "-") {
    tell_warnings(report.warnings);
    print(format == "pprof" ? detail::pprof_profile(report) : detail::speedscope_profile(report));
  } else if (settings.json != "-") {
    tell_warnings(report.warnings);
    totals ? print(by == "region"     ? detail::regions_csv(report)
                   : by == "function" ? detail::functions_csv(report)
                   : by == "request"  ? detail::requests_csv(report)
                                      : detail::devices_csv(report))
           : print_stream(report, format == "csv" ? detail::samples_csv : detail::write_trace);
  }
  if (!settings.json.empty()) write_json(settings, to_json(report));
  return 0;
}

}  // namespace joulemark::cli
