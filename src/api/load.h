#pragma once

#include "analysis/profile.h"
#include "api/settings.h"
#include "import/smi_layout.h"
#include "model/recording.h"

namespace joulemark::detail {

/// Opens recording folders and other tools' logs as one recording. Throws Error.
Recording open_paths(const std::vector<Path>& paths, ImportOptions options);

/// Attributes the regions, and keeps what `timeline` needs.
Report finished_report(Profile profile, std::optional<Nanos> sensor_window = std::nullopt);
/// The whole analysis. Throws Error if a regions file does not fit the recording.
Report report_on(Recording recording, const LoadOptions& options);

/// Only the devices that the settings want, with their labels added. Throws Error if a named
/// device is not in the recording.
Recording narrowed(Recording recording, const Settings& settings);

}  // namespace joulemark::detail
