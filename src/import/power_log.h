#pragma once

#include "import/log_layout.h"
#include "model/recording.h"

namespace joulemark::detail::inline import_folder {

/// Opens a log of power readings, or of counts of energy. Throws Error if it has no energy to give,
/// or cannot be read without guessing.
std::shared_ptr<const Run> open_power_log(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
