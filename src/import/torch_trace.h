#pragma once

#include "import/trace_events.h"
#include "model/marks.h"

namespace joulemark::detail::inline import_folder {

/// A trace's kernels, each within the modules that launched it. Without kernels, its modules, and
/// without those, all of its events.
Marks regions_of(const TraceEvents& events);

}  // namespace joulemark::detail::inline import_folder
