#pragma once

#include <nanobind/nanobind.h>

#include "control/tuning_host.h"

namespace joulemark::python {

void bind_optimize(nanobind::module_& module);
/// A part of that.
void bind_batch_sizes(nanobind::module_& module);
void bind_pipeline(nanobind::module_& module);

/// `ranks` is a Ranks of optimize/_tuning.py, and must outlive the host. The host's functions may
/// be called with or without the GIL.
detail::TuningHost host_from(nanobind::handle ranks, const std::string& devices);

}  // namespace joulemark::python
