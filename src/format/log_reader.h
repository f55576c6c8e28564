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

/// Passes on a log's events from the frame at `offset`, until they are past `ends.end`. Returns the
/// offset from which a later call gets all that follow `ends.begin`.
std::size_t read_log_part(const Path& path, const Header& header, std::size_t offset,
                          const Extent& ends, Sink& sink);

}  // namespace joulemark::detail::inline format_folder
