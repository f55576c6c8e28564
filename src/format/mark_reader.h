#pragma once

#include "base/file.h"
#include "model/marks.h"

namespace joulemark::detail::inline format_folder {

/// Adds the regions in a run's `marks` folder, if it has one. Files may be damaged or still
/// growing; what is dropped is named in `marks.warnings`.
void read_mark_files(const Path& run, const Extent& extent, Marks& marks);

}  // namespace joulemark::detail::inline format_folder
