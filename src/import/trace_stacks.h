#pragma once

#include "import/trace_events.h"
#include "model/stacks.h"

namespace joulemark::detail::inline import_folder {

/// The Python stacks of a PyTorch trace, and those that launched its kernels. Empty if it has none.
Stacks stacks_of(const TraceEvents& events);

}  // namespace joulemark::detail::inline import_folder
