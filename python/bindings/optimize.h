#pragma once

#include <nanobind/nanobind.h>

#include "control/job_ranks.h"
#include "devices/sensor.h"

namespace joulemark::python {

void bind_optimize(nanobind::module_& module);
/// A part of that.
void bind_batch_sizes(nanobind::module_& module);
void bind_pipeline(nanobind::module_& module);

/// Throws Error.
std::vector<detail::Device> gpus_named(const std::string& list);
/// These two call the methods `gather` and `warn` of `job`, with or without the GIL. It must
/// outlive them.
detail::Gather gather_through(const nanobind::object& job);
std::function<void(const Warning&)> warn_through(const nanobind::object& job);

}  // namespace joulemark::python
