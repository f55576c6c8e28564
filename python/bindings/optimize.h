#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

void bind_optimize(nanobind::module_& module);

}  // namespace joulemark::python
