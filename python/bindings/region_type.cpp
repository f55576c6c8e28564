#include "region_type.h"

#include <array>
#include <cmath>
#include <cstddef>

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

RegionObject& as_region(PyObject* object) { return *reinterpret_cast<RegionObject*>(object); }

/// The text stays valid for as long as the string lives.
bool view_of(PyObject* string, const char* what, std::string_view& view) {
  if (PyUnicode_Check(string) == 0) {
    PyErr_Format(PyExc_TypeError, "%s must be a str, not %s", what, Py_TYPE(string)->tp_name);
    return false;
  }
  Py_ssize_t length = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string, &length);
  if (text != nullptr && length == 0) PyErr_Format(PyExc_ValueError, "%s must not be empty", what);
  if (text != nullptr) view = {text, static_cast<std::size_t>(length)};
  return text != nullptr && length > 0;
}

void record_work(const RegionObject& region, PyObject* work, std::uint64_t task) {
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(work); ++i) {
    PyObject* entry = PyList_GET_ITEM(work, i);
    std::string_view unit;
    view_of(PyTuple_GET_ITEM(entry, 0), "a unit", unit);
    add_work(mark::Name::of(unit), PyFloat_AS_DOUBLE(PyTuple_GET_ITEM(entry, 1)), region.marked.key,
             task);
  }
}

PyObject* create(PyTypeObject* type, PyObject* name, PyObject* work) {
  std::string_view text;
  if (!view_of(name, "a region's name", text)) return nullptr;
  PyObject* checked = work != Py_None ? checked_work(work) : nullptr;
  if (work != Py_None && checked == nullptr) return nullptr;
  PyObject* self = type->tp_alloc(type, 0);
  if (self == nullptr) {
    Py_XDECREF(checked);
    return nullptr;
  }
  as_region(self).name = Py_NewRef(name);
  as_region(self).work = checked;
  as_region(self).marked = mark::Name::of(text);
  return self;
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
    stamp(region.resumes ? mark::Kind::resume : mark::Kind::begin, region.marked, task);
    if (region.work != nullptr && !region.resumes) record_work(region, region.work, task);
  }
  return Py_NewRef(self);
}

void finish(RegionObject& region, mark::Kind kind) {
  if (region.open == 0) return;
  --region.open;
  if (region.ticket == mark::ticket()) stamp(kind, {region.marked.key}, current_task());
}

PyObject* leave(PyObject* self, PyObject* const* /*arguments*/, Py_ssize_t /*count*/) {
  finish(as_region(self), mark::Kind::end);
  Py_RETURN_NONE;
}

PyObject* cancel(PyObject* self, PyObject* /*unused*/) {
  finish(as_region(self), mark::Kind::cancel);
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
  if (PyArg_ParseTuple(item, "Od", &unit, &amount) == 0 || !view_of(unit, "a unit of work", text))
    return nullptr;
  if (!std::isfinite(amount) || amount < 0) {
    return PyErr_Format(PyExc_ValueError, "the amount of %R must be finite and not negative", unit);
  }
  return Py_BuildValue("(Od)", unit, amount);
}

}  // namespace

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
    PyObject* asyncio = PyDict_GetItem(PyImport_GetModuleDict(), module_name);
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
  static std::array<PyMethodDef, 6> methods{{
      {"__enter__", enter, METH_NOARGS, nullptr},
      {"__exit__", method(leave), METH_FASTCALL, nullptr},
      {"add_work", method(add_work_now), METH_VARARGS | METH_KEYWORDS,
       "Add work that is known only inside the region, as in add_work(tokens=512)."},
      {"_cancel", cancel, METH_NOARGS, nullptr},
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
