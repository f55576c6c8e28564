#pragma once

#include <nanobind/nanobind.h>

namespace joulemark::python {

/// What joulemark.torch needs. Report must be bound first.
void bind_layers(nanobind::module_& module);

}  // namespace joulemark::python
