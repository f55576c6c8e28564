#pragma once

#include <memory>

#include "base/file.h"
#include "model/recording.h"

namespace joulemark::detail::inline format_folder {

/// Throws Error if a newer version wrote the file or folder.
void check_format_version(const Path& path, double version);

/// Opens a sample log, whether it is finished, cut short or still growing. Null if not even its
/// header is intact. Throws Error if it cannot be read, or a newer version wrote it.
std::shared_ptr<const Run> open_log(const Path& path);

}  // namespace joulemark::detail::inline format_folder
