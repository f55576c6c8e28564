#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

/// Reports: loading, showing and comparing them.
void bind_report(nanobind::module_& module);

}  // namespace joulemark::python
