#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

/// LayerTracker, with its walk over PyTorch's autograd graph.
void bind_tracker(nanobind::module_& module);

}  // namespace joulemark::python
