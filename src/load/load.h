#pragma once

#include "analysis/analysis.h"
#include "import/options.h"
#include "model/recording.h"
#include "settings/settings.h"

namespace joulemark::detail::inline load_folder {

/// What `bench -o` calls its JSON.
inline constexpr const char* bench_summary_name = "summary.json";

/// Whether the path is a recording's folder or a part of it, however damaged.
bool is_recording(const Path& path);
bool is_bench_folder(const Path& path);

/// Opens recording folders and other tools' logs as one recording. Throws Error.
Recording open_paths(const std::vector<Path>& paths, const ImportOptions& options);

/// Its report, with what `timeline` needs.
Report with_source(Analysis analysis);
/// The same, after attributing the regions and the requests. Requests that the analysis already has
/// are from a file, and replace those of the recording.
Report finished_report(Analysis analysis, std::optional<Nanos> sensor_window = std::nullopt);
/// The whole analysis, of the devices and with the labels and rates that the settings give. Throws
/// Error if a regions file or a named device does not fit the recording.
Report report_on(Recording recording, const ImportOptions& options, const Settings& settings = {});

/// Only the devices that the settings want, with their labels added.
Recording narrowed(Recording recording, const Settings& settings);

}  // namespace joulemark::detail::inline load_folder
