#pragma once

#include "api/settings.h"
#include "import/smi_layout.h"
#include "model/recording.h"

namespace joulemark::detail {

/// Opens recording folders and other tools' logs as one recording. Throws Error.
Recording open_paths(const std::vector<Path>& paths, ImportOptions options);

/// Only the devices that the settings want, with their labels added. Throws Error if a named
/// device is not in the recording.
Recording narrowed(Recording recording, const Settings& settings);

}  // namespace joulemark::detail
