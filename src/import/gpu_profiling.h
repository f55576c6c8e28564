#pragma once

#include "base/file.h"
#include "import/options.h"
#include "model/recording.h"

// gpu_profiling writes csv/NAME/power/logN.csv, csv/NAME/memory/logN.csv and
// output/NAME_profile.txt.
namespace joulemark::detail::inline import_folder {

/// The csv/NAME folder that `path` is, holds, lies in, or is the summary of. Throws Error if it
/// holds several.
std::optional<Path> find_gpu_profiling(const Path& path);
/// A run for each log, one after another. Throws Error.
Recording read_gpu_profiling(const Path& folder, ImportOptions options);

}  // namespace joulemark::detail::inline import_folder
