#include "load/load.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "format/folder.h"
#include "format/frame.h"
#include "functions/function_energy.h"
#include "import/other_tools.h"
#include "import/regions_file.h"
#include "import/requests_file.h"
#include "regions/attribution.h"
#include "report/json.h"
#include "serving/request_book.h"
#include "settings/load_options.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline load_folder {
namespace {

/// Several files of one tool may stand for the same thing.
std::vector<Path> distinct_sources(const std::vector<Path>& paths) {
  std::vector<Path> sources;
  std::set<Path> seen;
  for (const Path& path : paths) {
    if (is_bench_folder(path)) {
      throw Error(
          text("{} holds the runs of a bench, which are not one job", in_quotes(path.native())),
          "Read its summary.txt or summary.json, name one run, such as command-1/001, or use "
          "`joulemark plot` or `diff`");
    }
    Path source = path;
    if (!is_recording(path)) {
      source = main_path_of(path).value_or(path);
    } else if (!is_folder(path)) {
      source = path.parent_path() / ".";
    }
    std::error_code ignored;
    if (seen.insert(std::filesystem::weakly_canonical(source, ignored)).second)
      sources.push_back(source);
  }
  return sources;
}

/// Clears the times that stood in for those which the log lacks.
void forget_times(Report& report) {
  report.seconds = {};
  for (DeviceReport& device : report.devices) device.mean_watts.reset();
  for (RunReport& run : report.runs) run.seconds = {};
  for (RegionReport& region : report.regions) {
    region.seconds = {};
    region.resolved = false;
  }
}

std::optional<Report> stored_result(const Path& path, const ImportOptions& options) {
  if (is_recording(path) || is_folder(path) || !is_json_file(path)) return std::nullopt;
  const std::string start = json_start(path);
  if (!contains(start, "\"schema\"") || contains(start, "\"comparisons\"")) return std::nullopt;
  if (!options.regions.empty() || !options.requests.empty()) {
    throw UsageError(
        text("{} is a finished result, which has no samples", in_quotes(path.native())),
        "Name the recording that `output` or -o kept");
  }
  Report report;
  read_json(path, "a result of joulemark",
            [&](const nlohmann::json& json) { report = result_from_json(json); });
  return report;
}

}  // namespace

bool is_recording(const Path& path) {
  if (!is_folder(path))
    return (path.filename() == "manifest.json" || path.filename() == log_name) && path_exists(path);
  return path_exists(path / "manifest.json") || path_exists(path / log_name);
}

bool is_bench_folder(const Path& path) {
  return path_exists(path / bench_summary_name) && !is_recording(path);
}

Recording open_paths(const std::vector<Path>& paths, const ImportOptions& options) {
  ImportOptions import = options;
  const std::vector<Path> sources = distinct_sources(paths);
  Recording all;
  for (const Path& source : sources) {
    // Logs do not name their machine, so several are taken to be from different ones.
    if (sources.size() > 1) import.host = source.native();
    const bool foreign = !is_folder(source) || (!is_recording(source) && main_path_of(source));
    const Recording part = foreign ? import_log(source, import) : open_folder(source);
    if (sources.size() > 1 && !part.runs.empty() && !part.runs.front()->header().timed) {
      throw Error(text("{} has no times, so it cannot be joined with other logs",
                       in_quotes(source.native())),
                  "Report on it alone");
    }
    all.runs.insert(all.runs.end(), part.runs.begin(), part.runs.end());
    all.damage.insert(all.damage.end(), part.damage.begin(), part.damage.end());
    all.repetitions = part.repetitions && sources.size() == 1;
  }
  return all;
}

Report finished_report(Analysis analysis, std::optional<Nanos> sensor_window) {
  std::vector<ServedRequest> stated = std::exchange(analysis.requests, {});
  attribute(analysis, {sensor_window});
  const bool from_file = !stated.empty();
  if (from_file) analysis.requests = std::move(stated);
  split_among_requests(analysis, from_file);
  split_among_functions(analysis, sensor_window);
  return with_source(std::move(analysis));
}

Report with_source(Analysis analysis) {
  Report report = std::exchange(analysis.report, {});
  report.source = std::make_shared<const Analysis>(std::move(analysis));
  if (!report.timed) forget_times(report);
  return report;
}

Report report_on(Recording recording, const ImportOptions& options, const Settings& settings) {
  recording = narrowed(std::move(recording), settings);
  if (!options.regions.empty())
    recording = with_regions_file(std::move(recording), options.regions, options);
  Analysis analysis = analyze(recording);
  if (!options.requests.empty()) analysis.requests = read_requests(recording, options);
  Report report = finished_report(std::move(analysis), options.sensor_window);
  const auto has_energy = [](const RequestReport& request) { return request.joules > Joules{}; };
  if (!options.requests.empty() && std::ranges::none_of(report.requests, has_energy)) {
    throw Error(
        text("no request of {} lies within the readings", in_quotes(options.requests.native())),
        "Use the same clock and time zone in both, or give the local one with --utc-offset");
  }
  if (!options.regions.empty() && report.regions.empty() && report.functions.empty()) {
    throw Error(
        text("no region of {} lies within the readings", in_quotes(options.regions.native())),
        "Use the same clock and time zone in both, or give the local one with --utc-offset");
  }
  if (std::ranges::count(report.warnings, "trace-several-gpus", &Warning::code) > 0) {
    for (RegionReport& region : report.regions) region.resolved = false;
  }
  return with_footprint(std::move(report), settings.rates);
}

}  // namespace joulemark::detail::inline load_folder

joulemark::Report joulemark::load(const std::filesystem::path& path, const LoadOptions& options) {
  const detail::ImportOptions import = detail::import_options(options);
  if (const auto stored = detail::stored_result(path, import)) return *stored;
  return detail::report_on(detail::open_paths({path}, import), import);
}
