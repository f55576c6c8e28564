// joulemark._core. It is private: python/joulemark gives it the public shape.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "joulemark/version.h"
#include "layers.h"
#include "mark/client.h"
#include "mark/layout.h"
#include "meter/meter_impl.h"
#include "meter/monitor.h"
#include "meter/replay.h"
#include "optimize.h"
#include "region_type.h"
#include "report.h"
#include "serving.h"
#include "support.h"
#include "tracker.h"

namespace joulemark::python {
namespace {

using detail::LiveWindow;
using detail::MeterImpl;
using detail::Replay;
template <class Value>
std::map<std::string, std::optional<double>> numbers(const std::map<std::string, Value>& amounts) {
  std::map<std::string, std::optional<double>> result;
  for (const auto& [id, amount] : amounts) result[id] = number(amount);
  return result;
}

std::string utf8_of(const nb::str& words) {
  PyObject* valid = encodable(words.ptr());
  if (valid == nullptr) throw nb::python_error();
  Py_ssize_t length = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(valid, &length);
  std::string copy(bytes, length);
  Py_DECREF(valid);
  return copy;
}

nb::dict result_dict(const WindowResult& result) {
  nb::dict dict;
  dict["joules"] = number(result.joules);
  dict["measured_joules"] = number(result.measured_joules);
  dict["estimated_joules"] = number(result.estimated_joules);
  dict["error_joules"] = number(result.error_joules);
  dict["whole_joules"] = number(result.whole_joules);
  dict["resolved"] = result.resolved;
  dict["devices"] = numbers(result.devices);
  nb::list warnings;
  for (const Warning& warning : result.warnings) {
    nb::dict entry;
    entry["code"] = warning.code;
    entry["message"] = lenient(warning.message);
    warnings.append(entry);
  }
  dict["warnings"] = warnings;
  return dict;
}

std::shared_ptr<MeterImpl> make_meter(const std::map<std::string, std::string>& words,
                                      const std::map<std::string, nb::bytes>& paths,
                                      std::optional<bool> estimates, const Labels& labels) {
  const std::string& interval = words.at("interval");
  return MeterImpl::make(
      {.devices = words.at("devices"),
       .sensors = words.at("sensors"),
       .require = words.at("require"),
       .interval = interval.empty()
                       ? std::nullopt
                       : std::optional<Seconds>(detail::parse_duration(interval, "interval")),
       .estimates = estimates,
       .output = bytes_of(paths.at("output")),
       .job = words.at("job"),
       .config = bytes_of(paths.at("config")),
       .labels = labels,
       .window_log = bytes_of(paths.at("window_log"))});
}

void bind_meter(nb::module_& module) {
  nb::class_<LiveWindow>(module, "Window")
      .def("close", [](LiveWindow& window) { window.close(false); })
      .def("add_work", [](const LiveWindow& window, const nb::str& unit,
                          double amount) { window.add_work(utf8_of(unit), amount); })
      .def("seconds", [](const LiveWindow& window) { return window.seconds().count(); })
      .def("result", [](const LiveWindow& window) {
        return result_dict(unlocked([&] { return window.result(); }));
      });

  nb::class_<MeterImpl>(module, "Meter")
      // These two change the environment, which Python's threads read only while they hold the
      // lock.
      .def("start", &MeterImpl::start)
      .def("stop", &MeterImpl::stop)
      .def("shut_down", &MeterImpl::shut_down)
      .def("inherited", &MeterImpl::inherited)
      .def("unit", [](const MeterImpl& meter) { return std::string(meter.unit().symbol); })
      .def("count_as_job", &MeterImpl::count_as_job)
      .def("keep_up_to", &MeterImpl::keep_up_to)
      .def("has_devices", &MeterImpl::has_devices)
      .def("open",
           [](MeterImpl& meter, const nb::str& name, const std::string& devices,
              std::uint64_t interleaved) {
             return meter.open(
                 utf8_of(name), devices,
                 interleaved != 0 ? interleaved | detail::interleaved_task : current_task());
           })
      .def("begin",
           [](MeterImpl& meter, const nb::str& name, const std::string& devices) {
             meter.begin(utf8_of(name), devices, current_task());
           })
      .def("end",
           [](MeterImpl& meter, const nb::str& name) {
             return meter.end(utf8_of(name), false, current_task());
           })
      .def("cancel", [](MeterImpl& meter,
                        const nb::str& name) { meter.end(utf8_of(name), true, current_task()); })
      .def("power",
           [](const MeterImpl& meter) { return numbers(unlocked([&] { return meter.power(); })); })
      .def("totals",
           [](const MeterImpl& meter) { return unlocked([&] { return meter.report(false); }); })
      .def("report",
           [](const MeterImpl& meter) { return unlocked([&] { return meter.report(); }); });
  module.def("make_meter", make_meter, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("mark_variables", [] {
    nb::dict variables;
    for (const char* name : {detail::mark::folder_variable, detail::mark::outer_folders_variable}) {
      const std::string value = detail::environment(name).value_or("");
      variables[name] = nb::bytes(value.data(), value.size());
    }
    return variables;
  });
}

void bind_monitor(nb::module_& module) {
  module.def("counted_devices", [](const std::string& list) {
    detail::Settings settings;
    if (!list.empty()) settings.set("devices", list);
    settings.wanted.scope = detail::JobScope::none;
    std::vector<std::tuple<std::string, std::string, std::optional<std::string>>> counted;
    for (const auto& device : unlocked([&] { return select_here(settings.wanted); }).devices) {
      const detail::DeviceInfo& info = device.info;
      // An index would make it look at other jobs' GPUs too.
      const std::string selector =
          device.ordinals.empty() ? info.id : detail::text("cuda:{}", device.ordinals.front());
      counted.emplace_back(info.id, info.uuid,
                           info.in_total ? std::optional(selector) : std::nullopt);
    }
    return counted;
  });
  nb::class_<detail::Monitor>(module, "Monitor")
      .def("__init__",
           [](detail::Monitor* monitor, const std::map<std::string, std::string>& options) {
             detail::Settings settings;
             for (const auto& [name, value] : options) settings.set(name, value);
             new (monitor) detail::Monitor(std::move(settings));
           })
      .def("state", [](detail::Monitor& monitor) {
        return unlocked([&] { return detail::dump(monitor.state()); });
      });
}

void bind_replay(nb::module_& module) {
  nb::class_<Replay>(module, "Replay")
      .def("__init__", [](Replay* replay, const nb::bytes& path,
                          bool match_names) { new (replay) Replay(bytes_of(path), match_names); })
      .def("check_devices", &Replay::check_devices)
      .def("play",
           [](Replay& replay, const nb::str& name, const std::string& devices) {
             const auto [length, result] = replay.play(utf8_of(name), devices);
             return nb::make_tuple(length.count(), result_dict(result));
           })
      .def("power", [](const Replay& replay) { return numbers(replay.power()); })
      .def("report", &Replay::report);
}

/// Binding takes time and memory, so all that only measuring does not need waits for its first use.
nb::object bind_rest_for(nb::handle self, const nb::str& name) {
  auto module = nb::borrow<nb::module_>(self);
  if (std::string_view(name.c_str()).starts_with("__")) throw nb::attribute_error(name.c_str());
  // A finalizer could let another thread in, which would find only some of the names.
  const bool collects = PyGC_Disable() != 0;
  nb::delattr(module, "__getattr__");
  bind_layers(module);
  bind_monitor(module);
  bind_optimize(module);
  bind_replay(module);
  bind_serving(module);
  bind_tracker(module);
  if (collects) PyGC_Enable();
  return module.attr(name);
}

}  // namespace
}  // namespace joulemark::python

NB_MODULE(_core, module) {
  namespace python = joulemark::python;
  nanobind::set_leak_warnings(false);  // A forked child leaves its parent's Meters alone.
  module.attr("version") = joulemark::version();
  const nanobind::exception<joulemark::Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "joulemark";
  // A bad argument is a ValueError too.
  const nanobind::exception<joulemark::detail::UsageError> usage(
      module, "UsageError", nanobind::make_tuple(error, nanobind::handle(PyExc_ValueError)));
  PyObject* region = python::make_region_type();
  if (region == nullptr) throw nanobind::python_error();
  module.attr("region") = nanobind::steal(region);
  module.def("delay_mark", joulemark::detail::mark::delay);
  module.def("time_regions_by", [](nanobind::handle look) { python::time_regions_by(look.ptr()); });
  module.def("current_task", python::current_task);
  module.def("checked_work", [](nanobind::handle work) {
    PyObject* checked = python::checked_work(work.ptr());
    if (checked == nullptr) throw nanobind::python_error();
    return nanobind::steal(checked);
  });
  python::bind_report(module);
  python::bind_meter(module);
  module.def("__getattr__", [self = nanobind::handle(module)](const nanobind::str& name) {
    return python::bind_rest_for(self, name);
  });
}
