#pragma once

#include "base/file.h"
#include "import/options.h"
#include "model/recording.h"

namespace joulemark::detail::inline import_folder {

/// Gives the recording the regions of a CSV with the columns name, start and end, of
/// PyGPUEnergy's records or of a PyTorch profiler trace, in place of its own marks. Throws Error
/// for a bad row.
///
/// Times are spelled as in a log. Numbers too small to be Unix times are seconds since the
/// recording began, unless its own times are such numbers too.
Recording with_regions_file(Recording recording, const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
