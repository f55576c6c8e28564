#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

void bind_optimize(nanobind::module_& module);
/// A part of that.
void bind_batch_sizes(nanobind::module_& module);

}  // namespace joulemark::python
