#pragma once

#include "base/file.h"
#include "model/marks.h"

namespace joulemark::detail::inline import_folder {

/// The kernels of a PyTorch profiler trace, in Unix time, each within the modules that launched it.
/// A module is open only while one of its kernels runs. A trace without kernels gives its modules'
/// time on the host. Throws Error.
Marks read_torch_trace(const Path& path);

}  // namespace joulemark::detail::inline import_folder
