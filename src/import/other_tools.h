#pragma once

#include "base/file.h"
#include "import/options.h"
#include "model/recording.h"

namespace joulemark::detail::inline import_folder {

/// The one path that stands for a set of files which another tool writes together, given any of
/// them or their folder. For a single log, that is `path` itself. Nothing for any other folder.
std::optional<Path> main_path_of(const Path& path);

/// Opens what is at a main path, after telling from its content which tool wrote it. Throws Error.
Recording import_log(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
