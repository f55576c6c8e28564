#include "region_type.h"

#include <array>
#include <cmath>
#include <cstddef>

#include <utility>
#include "mark/client.h"

namespace joulemark::python {
namespace {

namespace mark = detail::mark;

struct RegionObject {
  PyObject base;
  PyObject* name;
  PyObject* work;  ///< From `checked_work`, or null.
  mark::Name marked;
  /// The marks' ticket when it was last entered, and how many entries under it are open.
  std::uint32_t ticket;
  std::uint32_t open;
  bool resumes;
};

/// Guarded by Python's lock.
struct GpuTiming {
  PyObject* look = nullptr;
  PyObject* tick = nullptr;
  std::uint32_t ticket = 0;  ///< Under which `tick` was found. A forked child cannot use CUDA.
  std::int64_t next_look = 0;
} gpu_timing;

[[gnu::noinline]] bool tick_gpu(std::int64_t time) {
  // Starting CUDA takes a thousand times as long as this.
  constexpr std::int64_t between_looks = 200'000;
  static PyObject* const torch = PyUnicode_InternFromString("torch");
  if (std::exchange(gpu_timing.ticket, mark::ticket()) != mark::ticket()) Py_CLEAR(gpu_timing.tick);
  if (gpu_timing.tick == nullptr) {
    gpu_timing.next_look = time + between_looks;
    if (gpu_timing.look == nullptr || PyDict_GetItem(PyImport_GetModuleDict(), torch) == nullptr)
      return true;
    PyObject* found = PyObject_CallNoArgs(gpu_timing.look);
    if (found == nullptr || found == Py_None) {
      Py_XDECREF(found);
      return found != nullptr;
    }
    Py_XSETREF(gpu_timing.tick, found);
  }
  gpu_timing.next_look = 0;
  PyObject* done = PyObject_CallFunction(gpu_timing.tick, "L", static_cast<long long>(time));
  Py_XDECREF(done);
  return done != nullptr;
}

/// Has a GPU tell when it reaches the mark of that time. False after raising, as at Ctrl-C.
bool follow_gpu(std::int64_t time) { return time < gpu_timing.next_look || tick_gpu(time); }

RegionObject& as_region(PyObject* object) { return *reinterpret_cast<RegionObject*>(object); }

/// Returns a new reference to the string that holds the text, or null after raising.
[[gnu::always_inline]] inline PyObject* view_of(PyObject* string, const char* what,
                                                std::string_view& view) {
  if (PyUnicode_Check(string) == 0) {
    PyErr_Format(PyExc_TypeError, "%s must be a str, not %s", what, Py_TYPE(string)->tp_name);
    return nullptr;
  }
  if (PyUnicode_IS_COMPACT_ASCII(string) && PyUnicode_GET_LENGTH(string) > 0) {
    view = {static_cast<const char*>(PyUnicode_DATA(string)),
            static_cast<std::size_t>(PyUnicode_GET_LENGTH(string))};
    return Py_NewRef(string);
  }
  PyObject* valid = encodable(string);
  Py_ssize_t length = 0;
  const char* text = valid != nullptr ? PyUnicode_AsUTF8AndSize(valid, &length) : nullptr;
  if (text != nullptr && length == 0) PyErr_Format(PyExc_ValueError, "%s must not be empty", what);
  if (length <= 0) Py_CLEAR(valid);
  if (valid != nullptr) view = {text, static_cast<std::size_t>(length)};
  return valid;
}

void record_work(const RegionObject& region, PyObject* work, std::uint64_t task) {
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(work); ++i) {
    PyObject* entry = PyList_GET_ITEM(work, i);
    std::string_view unit;
    Py_XDECREF(view_of(PyTuple_GET_ITEM(entry, 0), "a unit", unit));  // The list holds it.
    add_work(mark::Name::of(unit), PyFloat_AS_DOUBLE(PyTuple_GET_ITEM(entry, 1)), region.marked.key,
             task);
  }
}

PyObject* create(PyTypeObject* type, PyObject* given, PyObject* work) {
  std::string_view text;
  PyObject* name = view_of(given, "a region's name", text);
  if (name == nullptr) return nullptr;
  PyObject* checked = work != Py_None ? checked_work(work) : nullptr;
  RegionObject* self =
      work == Py_None || checked != nullptr ? PyObject_New(RegionObject, type) : nullptr;
  if (self == nullptr) {
    Py_DECREF(name);
    Py_XDECREF(checked);
    return nullptr;
  }
  *self = {.base = self->base, .name = name, .work = checked, .marked = mark::Name::of(text)};
  return &self->base;
}

PyObject* create_from_vector(PyObject* type, PyObject* const* arguments, std::size_t flags,
                             PyObject* names) {
  const Py_ssize_t count = PyVectorcall_NARGS(flags);
  const Py_ssize_t all = count + (names == nullptr ? 0 : PyTuple_GET_SIZE(names));
  std::array<PyObject*, 3> given{};  // The name, the work, and anything else.
  for (Py_ssize_t i = 0; i < all; ++i) {
    const auto is = [&](const char* word) {
      return PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, i - count), word) == 0;
    };
    const Py_ssize_t place = i < count ? i : is("work") ? 1 : is("name") ? 0 : 2;
    given.at(place < 2 && given.at(place) == nullptr ? place : 2) = arguments[i];
  }
  if (given[0] == nullptr || given[2] != nullptr)
    return PyErr_Format(PyExc_TypeError, "region takes a name, and optionally work");
  return create(reinterpret_cast<PyTypeObject*>(type), given[0],
                given[1] != nullptr ? given[1] : Py_None);
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_DECREF(as_region(self).name);
  Py_XDECREF(as_region(self).work);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* enter(PyObject* self, PyObject* /*unused*/) {
  RegionObject& region = as_region(self);
  if (const std::uint32_t ticket = mark::ticket(); ticket != 0) {
    region.open = ticket == region.ticket ? region.open + 1 : 1;
    region.ticket = ticket;
    const std::uint64_t task = current_task();
    const std::int64_t time =
        stamp(region.resumes ? mark::Kind::resume : mark::Kind::begin, region.marked, task);
    if (region.work != nullptr && !region.resumes) record_work(region, region.work, task);
    if (!follow_gpu(time)) {
      --region.open;
      mark::cancel(region.marked.key, time, task);
      return nullptr;
    }
  }
  return Py_NewRef(self);
}

template <mark::Kind Kind>
PyObject* leave(PyObject* self, PyObject* const* /*arguments*/, Py_ssize_t /*count*/) {
  RegionObject& region = as_region(self);
  if (region.open == 0) Py_RETURN_NONE;
  --region.open;
  if (region.ticket == mark::ticket() &&
      !follow_gpu(stamp(Kind, {region.marked.key}, current_task())))
    return nullptr;
  Py_RETURN_NONE;
}

PyObject* begin_step(PyObject* self, PyObject* flags) {
  if (as_region(self).open > 0)
    stamp_at(mark::Kind::step, {}, PyLong_AsLong(flags), current_task());
  Py_RETURN_NONE;
}

PyObject* resume_from_now(PyObject* self, PyObject* /*unused*/) {
  as_region(self).resumes = true;
  Py_RETURN_NONE;
}

PyObject* add_work_now(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (PyTuple_GET_SIZE(arguments) != 0 || keywords == nullptr) {
    return PyErr_Format(PyExc_TypeError, "name the units, as in add_work(tokens=512)");
  }
  PyObject* checked = checked_work(keywords);
  if (checked == nullptr) return nullptr;
  if (as_region(self).open > 0) record_work(as_region(self), checked, current_task());
  Py_DECREF(checked);
  Py_RETURN_NONE;
}

PyObject* refuse_call(PyObject* /*self*/, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  return PyErr_Format(PyExc_TypeError,
                      "a region is for `with`; to decorate a function, use joulemark.measure");
}

template <class Function>
PyCFunction method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

/// A new (str, float), or null after raising.
PyObject* checked_amount(PyObject* item) {
  PyObject* unit = nullptr;
  double amount = 0;
  std::string_view text;
  if (PyArg_ParseTuple(item, "Od", &unit, &amount) == 0) return nullptr;
  if (!std::isfinite(amount) || amount < 0) {
    return PyErr_Format(PyExc_ValueError, "the amount of %R must be finite and not negative", unit);
  }
  return Py_BuildValue("(Nd)", view_of(unit, "a unit of work", text), amount);
}

}  // namespace

PyObject* encodable(PyObject* string) {
  if (PyUnicode_IS_ASCII(string) || PyUnicode_AsUTF8AndSize(string, nullptr) != nullptr)
    return Py_NewRef(string);
  PyErr_Clear();
  PyObject* bytes = PyUnicode_AsEncodedString(string, "utf-8", "backslashreplace");
  PyObject* valid =
      bytes != nullptr ? PyUnicode_FromEncodedObject(bytes, "utf-8", nullptr) : nullptr;
  Py_XDECREF(bytes);
  return valid;
}

void time_regions_by(PyObject* look) { Py_XSETREF(gpu_timing.look, Py_NewRef(look)); }

PyObject* checked_work(PyObject* work) {
  if (PyDict_Check(work) == 0 && PyObject_HasAttrString(work, "items") == 0) {
    return PyErr_Format(PyExc_TypeError, "work must map units to amounts, as in {'tokens': 512}");
  }
  PyObject* items = PyMapping_Items(work);
  for (Py_ssize_t i = 0; items != nullptr && i < PyList_GET_SIZE(items); ++i) {
    PyObject* entry = checked_amount(PyList_GET_ITEM(items, i));
    if (entry == nullptr || PyList_SetItem(items, i, entry) != 0) Py_CLEAR(items);
  }
  return items;
}

std::uint64_t current_task() {
  // Importing asyncio would be slow, and a program that has not imported it runs no tasks.
  static PyObject* const module_name = PyUnicode_InternFromString("asyncio");
  static PyObject* running_loop = nullptr;
  static PyObject* task_of = nullptr;
  if (task_of == nullptr) {
    PyObject* asyncio = PyDict_GetItemWithError(PyImport_GetModuleDict(), module_name);
    if (asyncio == nullptr) return 0;
    running_loop = PyObject_GetAttrString(asyncio, "_get_running_loop");
    task_of = running_loop != nullptr ? PyObject_GetAttrString(asyncio, "current_task") : nullptr;
  }
  PyObject* loop = task_of != nullptr ? PyObject_CallNoArgs(running_loop) : nullptr;
  PyObject* task =
      loop != nullptr && loop != Py_None ? PyObject_CallOneArg(task_of, loop) : nullptr;
  const auto identity = task != Py_None ? reinterpret_cast<std::uintptr_t>(task) : 0;
  if (loop == nullptr || (loop != Py_None && task == nullptr)) PyErr_Clear();
  Py_XDECREF(loop);
  Py_XDECREF(task);
  return identity;
}

PyObject* make_region_type() {
  static std::array<PyMethodDef, 8> methods{{
      {"__enter__", enter, METH_NOARGS, nullptr},
      {"__exit__", method(leave<mark::Kind::end>), METH_FASTCALL, nullptr},
      {"add_work", method(add_work_now), METH_VARARGS | METH_KEYWORDS,
       "Add work that is known only inside the region, as in add_work(tokens=512)."},
      {"_cancel", method(leave<mark::Kind::cancel>), METH_FASTCALL, nullptr},
      {"_drop", method(leave<mark::Kind::drop>), METH_FASTCALL, nullptr},
      {"_begin_step", begin_step, METH_O, nullptr},
      {"_resume_from_now", resume_from_now, METH_NOARGS, nullptr},
      {},
  }};
  const char* const documentation =
      "region(name, work=None)\n--\n\n"
      "Mark a region of code, in a `with` statement. It does nothing when nothing records.\n\n"
      "`work` maps units to amounts, as in {'tokens': 512}; reports then show joules per unit.";
  std::array<PyType_Slot, 6> slots{{{Py_tp_new, reinterpret_cast<void*>(PyVectorcall_Call)},
                                    {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                    {Py_tp_call, reinterpret_cast<void*>(refuse_call)},
                                    {Py_tp_methods, methods.data()},
                                    {Py_tp_doc, const_cast<char*>(documentation)},
                                    {}}};
  PyType_Spec spec{"joulemark.region", sizeof(RegionObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (type != nullptr) reinterpret_cast<PyTypeObject*>(type)->tp_vectorcall = create_from_vector;
  return type;
}

}  // namespace joulemark::python
