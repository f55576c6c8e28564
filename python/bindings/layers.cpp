#include "layers.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "layers/isolation.h"
#include "layers/layer_output.h"
#include "layers/tracker.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::LayerTracker;

/// What an autograd node calls before it runs; or, without a position, after.
struct NodeHook {
  nb::object holder;  ///< Keeps the tracker alive.
  LayerTracker* tracker = nullptr;
  LayerTracker::Position position;
  nb::object began_backward;

  /// A plain function of Python's, which is far quicker to make and to call than a bound class.
  static nb::object make(NodeHook hook) {
    static PyMethodDef method{"joulemark_hook", call, METH_VARARGS, nullptr};
    const nb::capsule self(new NodeHook(std::move(hook)),
                           [](void* owned) noexcept { delete static_cast<NodeHook*>(owned); });
    return nb::steal(PyCFunction_New(&method, self.ptr()));
  }

  static PyObject* call(PyObject* self, PyObject* /*gradients*/) {
    const auto& hook = *static_cast<NodeHook*>(PyCapsule_GetPointer(self, nullptr));
    try {
      if (!hook.position) {
        hook.tracker->leave_graph();
      } else if (hook.tracker->reach(hook.position)) {
        hook.began_backward();
      }
    } catch (nb::python_error& error) {
      error.restore();
      return nullptr;
    }
    Py_RETURN_NONE;
  }
};

/// A tracker, and the walk over PyTorch's autograd nodes, which needs no header of PyTorch's.
struct TorchTracker : LayerTracker {
  TorchTracker(nb::object on_backward, nb::object next_node)
      : began_backward(std::move(on_backward)), next_sequence(std::move(next_node)) {}

  /// The short way, for a known module within another. Returns whether it was one.
  template <bool Enters>
  bool pass_inner(nb::handle module) {
    const auto known = numbers.find(module.ptr());
    if (muted || known == numbers.end() || !is_inner(known->second)) return false;
    const auto sequence = nb::cast<std::uint64_t>(next_sequence());
    if constexpr (Enters) {
      enter(known->second, sequence, recomputes(), false);
    } else {
      leave(known->second, sequence);
    }
    return true;
  }

  /// The backward pass runs nodes from the last made to the first. This hooks those at which it
  /// changes from one module to another, and the last, which may lead to an unwatched model. A
  /// graph that was `recomputed` leads back into the one that is being run.
  void hook_graph(const nb::list& outputs, bool recomputed) {
    const nb::object holder = nb::find(this);
    const auto made = nodes_made();
    std::vector<nb::object> nodes(made.second);
    nb::handle weight_node_type;  // Many nodes are those, which belong to no call.
    const auto visit = [&](nb::handle node) {
      if (node.is_none() || node.type().is(weight_node_type)) return;
      const auto sequence = nb::cast<std::uint64_t>(node.attr(sequence_name)());
      if (sequence == UINT64_MAX) weight_node_type = node.type();
      if (sequence - made.first < nodes.size()) nodes[sequence - made.first] = nb::borrow(node);
    };
    for (const nb::handle node : outputs) visit(node);
    LayerTracker::Position latest;
    nb::object node;
    for (std::size_t index = nodes.size(); index-- > 0;) {
      if (!nodes[index].is_valid()) continue;
      node = std::move(nodes[index]);
      if (const auto& call = owner(made.first + index); call != latest)
        node.attr(register_name)(NodeHook::make({holder, this, latest = call, began_backward}));
      const auto edges = nb::cast<nb::tuple>(node.attr(edges_name));
      for (const nb::handle edge : edges) visit(PyTuple_GetItem(edge.ptr(), 0));
    }
    if (latest && !recomputed) node.attr("register_hook")(NodeHook::make({holder, this}));
  }

  nb::object began_backward;
  nb::object next_sequence;
  std::unordered_map<const PyObject*, std::size_t> numbers;  ///< Python keeps these alive.
  bool muted = false;
  nb::object sequence_name = nb::steal(PyUnicode_InternFromString("_sequence_nr"));
  nb::object edges_name = nb::steal(PyUnicode_InternFromString("next_functions"));
  nb::object register_name = nb::steal(PyUnicode_InternFromString("register_prehook"));
};

void bind_tracker(nb::module_& module) {
  nb::class_<TorchTracker>(module, "LayerTracker")
      .def(nb::init<nb::object, nb::object>())
      .def_rw("muted", &TorchTracker::muted)
      .def("know", [](TorchTracker& self, nb::handle known,
                      std::size_t number) { self.numbers[known.ptr()] = number; })
      .def("enter_inner", &TorchTracker::pass_inner<true>)
      .def("leave_inner", &TorchTracker::pass_inner<false>)
      .def(
          "use_clock",
          [](TorchTracker& self, const nb::object& tick) {
            self.use_clock(tick.is_none() ? std::function<void()>() : [tick] { tick(); });
          },
          nb::arg().none())
      .def("pause", &LayerTracker::pause)
      .def("between_passes", &LayerTracker::between_passes)
      .def("within_model", &LayerTracker::within_model)
      .def("add_module", &LayerTracker::add_module)
      .def("was_seen", &LayerTracker::was_seen)
      .def("enter", &LayerTracker::enter)
      .def("leave", &LayerTracker::leave)
      .def("hook_graph", &TorchTracker::hook_graph)
      .def("end_backward", &LayerTracker::end_backward)
      .def("begin_generating", &LayerTracker::begin_generating)
      .def("end_generating", &LayerTracker::end_generating)
      .def("begin_activity", &LayerTracker::begin_activity)
      .def("end_activity", &LayerTracker::end_activity)
      .def("resolve", &LayerTracker::resolve)
      .def("close", [](TorchTracker& self) {
        self.close();
        self.began_backward = nb::none();  // It refers back to us, unseen by Python's collector.
      });
}

/// The columns pass, row, seconds and joules, as arrays of doubles.
nb::list pass_columns(const Report& report) {
  std::array<std::vector<double>, 4> columns;
  for (const detail::PassPart& part : unlocked([&] { return detail::pass_parts(report); })) {
    columns[0].push_back(part.pass);
    columns[1].push_back(part.row);
    columns[2].push_back(part.seconds.count());
    columns[3].push_back(part.joules.value);
  }
  nb::list result;
  for (const auto& column : columns)
    result.append(nb::bytes(column.data(), column.size() * sizeof(double)));
  return result;
}

}  // namespace

void bind_layers(nb::module_& module) {
  using detail::parse_grouping;
  bind_tracker(module);
  module.def("with_isolation", &detail::with_isolation);
  module.def("with_warning",
             [](Report report, const std::string& code, const std::string& message) {
               report.warnings.push_back({code, message});
               return report;
             });
  module.def("layer_text", [](const Report& report, const std::string& by, const std::string& unit,
                              std::size_t most) {
    const detail::Style style{detail::parse_unit(unit)};
    return lenient(table_text(layer_table(report, parse_grouping(by), style, most)) +
                   warnings_text(report.warnings, style));
  });
  module.def("layer_advice",
             [](const Report& report) { return detail::dump(detail::layer_advice(report, {})); });
  module.def("layers_json", [](const Report& report, const std::string& by) {
    return detail::dump(layers_json(report, parse_grouping(by)));
  });
  module.def("pass_columns", pass_columns);
  module.def("save_layers", [](const Report& report, const std::string& by, const nb::bytes& path) {
    unlocked([&, file = bytes_of(path)] {
      std::string content = by == "pass" ? "" : layers_csv(report, parse_grouping(by));
      if (by == "pass") detail::passes_csv(report, [&](std::string_view row) { content += row; });
      detail::replace_file(file, content);
    });
  });
}

}  // namespace joulemark::python
