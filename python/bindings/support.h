#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <future>
#include <optional>
#include <string>

#include "joulemark/units.h"

namespace joulemark::python {

namespace nb = nanobind;

inline void retake_lock(PyThreadState* state) {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    // At exit, Python ends a daemon thread here by unwinding it, which C++ frames turn into an
    // abort. The process is about to go, so the thread can simply wait for that.
    while (true) pause();
  }
}

/// Other Python threads run while this one waits or computes.
template <class Work>
auto unlocked(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  PyThreadState* state = PyEval_SaveThread();
  task();
  retake_lock(state);
  return task.get_future().get();
}

/// Names that came from C or a file may not be UTF-8.
inline nb::object lenient(const std::string& words) {
  return nb::steal(PyUnicode_DecodeUTF8(words.data(), std::ssize(words), "replace"));
}

inline std::string bytes_of(const nb::bytes& path) { return {path.c_str(), path.size()}; }

template <class Unit>
std::optional<double> number(std::optional<detail::Amount<Unit>> amount) {
  return amount ? std::optional(amount->value) : std::nullopt;
}

}  // namespace joulemark::python
