#include "api/load.h"

#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "format/folder.h"
#include "format/frame.h"
#include "import/regions_file.h"
#include "import/smi_log.h"
#include "regions/attribution.h"

namespace joulemark::detail {

Recording open_paths(const std::vector<Path>& paths, ImportOptions options) {
  Recording all;
  std::set<Path> seen;
  for (const Path& path : paths) {
    std::error_code ignored;
    if (!seen.insert(std::filesystem::weakly_canonical(path, ignored)).second) continue;
    const bool own_file = path.filename() == "manifest.json" || path.filename() == log_name;
    if (!is_folder(path) && !(own_file && path_exists(path))) {
      // Logs do not name their machine, so several are taken to be from different ones.
      if (paths.size() > 1) options.host = path.native();
      all.runs.push_back(open_smi_log(path, options));
      continue;
    }
    const Recording folder = open_folder(is_folder(path) ? path : path.parent_path() / ".");
    all.runs.insert(all.runs.end(), folder.runs.begin(), folder.runs.end());
    all.damage.insert(all.damage.end(), folder.damage.begin(), folder.damage.end());
  }
  return all;
}

Report finished_report(Profile profile, std::optional<Nanos> sensor_window) {
  attribute(profile, {sensor_window});
  Report report = std::exchange(profile.report, {});
  report.source = std::make_shared<const Profile>(std::move(profile));
  return report;
}

Report report_on(Recording recording, const LoadOptions& options) {
  std::optional<Nanos> window;
  if (options.sensor_window) {
    if (!(*options.sensor_window >= 1ms && *options.sensor_window <= 10s)) {
      throw UsageError(text("the sensor window is {} s", options.sensor_window->count()),
                       "Choose from 1ms to 10s");
    }
    window = nanos(*options.sensor_window);
  }
  if (options.regions.empty()) return finished_report(analyze(recording), window);
  Report report =
      finished_report(analyze(with_regions_file(std::move(recording), options.regions)), window);
  if (report.regions.empty()) {
    throw Error(
        text("no region of {} lies within the readings", in_quotes(options.regions.native())),
        "Use the same clock and time zone in both; for a recording, a time without a zone is UTC");
  }
  return report;
}

}  // namespace joulemark::detail

joulemark::Report joulemark::load(const std::filesystem::path& path, const LoadOptions& options) {
  return detail::report_on(detail::open_paths({path}, {}), options);
}
