#pragma once

#include "base/file.h"
#include "import/options.h"
#include "model/recording.h"

// PyGPUEnergy leaves an nvidia-smi log for each use in one folder. Beside them are the records of
// the last use's regions, and t0.txt, which is the first time in that use's log.
namespace joulemark::detail::inline import_folder {

/// Whether the file is JSON of the records' shape.
bool is_pygpuenergy_records(const Path& path);
/// The log that the folder, the records or the t0 file at `path` belong to.
std::optional<Path> find_pygpuenergy_log(const Path& path);
/// The records beside a log, if they are from the same use.
std::optional<Path> pygpuenergy_records_of(const Path& log);

/// The records as regions in Unix time. Throws Error.
///
/// t0 is local time taken for UTC, but the records subtract it from true Unix times, so adding it
/// again gives those.
Marks read_pygpuenergy_records(const Path& path, Nanos log_begin);

}  // namespace joulemark::detail::inline import_folder
