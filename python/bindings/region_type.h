#pragma once

#include <Python.h>

#include <cstdint>

namespace joulemark::python {

/// The type `region`. It is written against Python's C API directly, because the three calls of a
/// `with` statement would otherwise cost more than the marks themselves. Null on failure.
PyObject* make_region_type();

/// A number for the running asyncio task, or 0 outside any. It never raises.
std::uint64_t current_task();

/// Checks a mapping of units to amounts. Returns a new list of (str, float), or null and raises.
PyObject* checked_work(PyObject* work);

/// A new reference to the string, with escapes for what UTF-8 cannot hold, such as the bytes of a
/// file's name. Null on failure.
PyObject* encodable(PyObject* string);

/// While regions are recorded and PyTorch is imported, `look()` is called now and then. Once it
/// returns a function, that is called with the time of each mark.
void time_regions_by(PyObject* look);

}  // namespace joulemark::python
