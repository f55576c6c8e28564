#include "tracker.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>
#include <unordered_map>

#include "layers/tracker.h"

namespace joulemark::python {
namespace {

namespace nb = nanobind;
using detail::LayerTracker;

struct TorchTracker;

/// What an autograd node calls before it runs; or, without a position, after.
struct NodeHook {
  nb::object holder;  ///< Keeps the tracker alive.
  TorchTracker* tracker = nullptr;
  LayerTracker::Position position;

  /// A plain function of Python's, which is far quicker to call than a bound class.
  static nb::object function_of(std::unique_ptr<NodeHook> hook) {
    static PyMethodDef method{"joulemark_hook", call, METH_VARARGS, nullptr};
    const nb::capsule self(hook.release(),
                           [](void* owned) noexcept { delete static_cast<NodeHook*>(owned); });
    return nb::steal(PyCFunction_New(&method, self.ptr()));
  }

  static PyObject* call(PyObject* self, PyObject* /*gradients*/);
};

/// A tracker, and the walk over PyTorch's autograd nodes, which needs no header of PyTorch's.
struct TorchTracker : LayerTracker {
  TorchTracker(nb::object tensor, nb::object after_backward, nb::object next_node,
               std::optional<std::uint64_t> warm_ups)
      : LayerTracker(warm_ups),
        new_tensor(std::move(tensor)),
        queue_callback(std::move(after_backward)),
        next_sequence(std::move(next_node)) {}

  /// The short way, for a known module within another. Returns the number by which to leave it, or
  /// -2 if that is not needed. Returns -1 for any other module.
  std::ptrdiff_t enter_inner(nb::handle module) {
    const auto known = numbers.find(module.ptr());
    if (muted || known == numbers.end() || !is_inner(known->second)) return -1;
    if (!enter(known->second, nb::cast<std::uint64_t>(next_sequence()), recomputes(), false))
      return -2;
    return static_cast<std::ptrdiff_t>(known->second);
  }
  void leave_inner(std::size_t number) { leave(number, nb::cast<std::uint64_t>(next_sequence())); }

  /// The backward pass runs nodes from the last made to the first. This hooks those at which it
  /// changes from one module to another, and the last, which may lead to an unwatched model. A
  /// graph that was `recomputed` leads back into the one that is being run.
  void hook_graph(const nb::list& outputs, bool recomputed) {
    if (new_tensor.is_none()) return;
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
        hook_before(node, latest = call, holder);
      const auto edges = nb::cast<nb::tuple>(node.attr(edges_name));
      for (const nb::handle edge : edges) visit(PyTuple_GetItem(edge.ptr(), 0));
    }
    if (latest && !recomputed)
      node.attr("register_hook")(
          NodeHook::function_of(std::make_unique<NodeHook>(NodeHook{holder, this})));
  }

  /// As `register_prehook`, at a fifth of its cost: a node can take the dict of a tensor's hooks,
  /// and once that node is gone, the tensor serves again.
  void hook_before(nb::handle node, const LayerTracker::Position& position,
                   const nb::object& holder) {
    constexpr std::size_t most_carriers = 8192;
    const bool is_free =
        !carriers.empty() && Py_REFCNT(carriers.front().hooks.ptr()) == carriers.front().idle_count;
    if (is_free) {
      carriers.push_back(std::move(carriers.front()));
    } else {
      auto hook = std::make_unique<NodeHook>(NodeHook{holder, this});
      Carrier made{new_tensor(), {}, hook.get()};
      made.hooks["joulemark"] = NodeHook::function_of(std::move(hook));
      made.tensor.attr("_backward_hooks") = made.hooks;
      made.idle_count = Py_REFCNT(made.hooks.ptr());
      carriers.push_back(std::move(made));
    }
    // The program may keep a graph for good.
    if (is_free || carriers.size() > most_carriers) carriers.pop_front();
    carriers.back().hook->position = position;
    node.attr(register_name)(carriers.back().tensor);
  }

  struct Carrier {
    nb::object tensor;
    nb::dict hooks;
    NodeHook* hook = nullptr;
    Py_ssize_t idle_count = 0;  ///< The references to `hooks` while no node has them.
  };
  std::deque<Carrier> carriers;  ///< The one that was used last is at the back.
  nb::object new_tensor;         ///< Makes one that requires a gradient. None once it is closed.
  nb::object queue_callback;
  nb::object next_sequence;
  std::unordered_map<const PyObject*, std::size_t> numbers;  ///< Python keeps these alive.
  bool muted = false;
  nb::object sequence_name = nb::steal(PyUnicode_InternFromString("_sequence_nr"));
  nb::object edges_name = nb::steal(PyUnicode_InternFromString("next_functions"));
  nb::object register_name = nb::steal(PyUnicode_InternFromString("_register_hook_dict"));
};

PyObject* NodeHook::call(PyObject* self, PyObject* /*gradients*/) {
  const auto& hook = *static_cast<NodeHook*>(PyCapsule_GetPointer(self, nullptr));
  try {
    if (!hook.position) {
      hook.tracker->leave_graph();
    } else if (hook.tracker->reach(hook.position)) {
      hook.tracker->queue_callback(hook.holder.attr("end_backward"));
    }
  } catch (nb::python_error& error) {
    error.restore();
    return nullptr;
  }
  Py_RETURN_NONE;
}

}  // namespace

void bind_tracker(nb::module_& module) {
  nb::class_<TorchTracker>(module, "LayerTracker")
      .def(nb::init<nb::object, nb::object, nb::object, std::optional<std::uint64_t>>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def_rw("muted", &TorchTracker::muted)
      .def("know", [](TorchTracker& self, nb::handle known,
                      std::size_t number) { self.numbers[known.ptr()] = number; })
      .def("enter_inner", &TorchTracker::enter_inner)
      .def("leave_inner", &TorchTracker::leave_inner)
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
      .def("set_part_of", &LayerTracker::set_part_of)
      .def("was_seen", &LayerTracker::was_seen)
      .def("enter", &LayerTracker::enter)
      .def("leave", &LayerTracker::leave)
      .def("hook_graph", &TorchTracker::hook_graph)
      .def("end_backward", &LayerTracker::end_backward)
      .def("begin_generating", &LayerTracker::begin_generating)
      .def("end_generating", &LayerTracker::end_generating)
      .def("begin_activity", &LayerTracker::begin_activity)
      .def("end_activity", &LayerTracker::end_activity)
      .def("set_evaluating", &LayerTracker::set_evaluating)
      .def("resolve", [](TorchTracker& self,
                         const std::vector<std::int64_t>& times) { self.writer().resolve(times); })
      .def("decide_warm_up", [](TorchTracker& self) { self.writer().decide(); })
      .def("close", [](TorchTracker& self) {
        self.close();
        self.new_tensor = nb::none();
        self.carriers.clear();  // They refer back to us, unseen by Python's collector.
      });
}

}  // namespace joulemark::python
