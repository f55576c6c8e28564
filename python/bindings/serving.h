#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

void bind_serving(nanobind::module_& module);

}  // namespace joulemark::python
