#include "layers.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <unordered_set>

#include "base/file.h"
#include "base/text.h"
#include "layers/isolation.h"
#include "layers/tracker.h"
#include "report/layer_output.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::LayerTracker;

/// A tracker, and the walk over PyTorch's autograd nodes, which needs no header of PyTorch's.
struct TorchTracker {
  explicit TorchTracker(nb::object on_backward) : began_backward(std::move(on_backward)) {}

  /// Hooks the nodes at which the backward pass changes from one module to another.
  void hook_graph(const nb::list& outputs) const {
    std::vector<std::pair<std::uint64_t, nb::object>> nodes;
    std::unordered_set<std::uint64_t> seen;
    const auto visit = [&](nb::handle node) {
      if (node.is_none()) return;
      const auto sequence = nb::cast<std::uint64_t>(node.attr(sequence_name)());
      if (tracker->made(sequence) && seen.insert(sequence).second)
        nodes.emplace_back(sequence, nb::borrow(node));
    };
    for (const nb::handle node : outputs) visit(node);
    // NOLINTNEXTLINE(modernize-loop-convert): visiting adds to the list.
    for (std::size_t next = 0; next < nodes.size(); ++next) {
      const nb::tuple edges = nb::cast<nb::tuple>(nodes[next].second.attr(edges_name));
      for (const nb::handle edge : edges) visit(nb::borrow<nb::tuple>(edge)[0]);
    }
    std::ranges::sort(nodes, std::greater{}, [](const auto& node) { return node.first; });
    std::vector<std::uint64_t> sequences;
    for (const auto& node : nodes) sequences.push_back(node.first);
    for (auto& [index, position] : tracker->owners(sequences))
      nodes[index].second.attr(register_name)(
          NodeHook{tracker, std::move(position), began_backward});
  }

  struct NodeHook {
    std::shared_ptr<LayerTracker> tracker;
    LayerTracker::Position position;
    nb::object began_backward;
  };

  std::shared_ptr<LayerTracker> tracker = std::make_shared<LayerTracker>();
  nb::object began_backward;
  nb::object sequence_name = nb::steal(PyUnicode_InternFromString("_sequence_nr"));
  nb::object edges_name = nb::steal(PyUnicode_InternFromString("next_functions"));
  nb::object register_name = nb::steal(PyUnicode_InternFromString("register_prehook"));
};

/// A method of the tracker as one of its holder.
template <class Result, class... Arguments>
auto forwarded(Result (LayerTracker::*method)(Arguments...)) {
  return [method](TorchTracker& self, Arguments... arguments) {
    return (*self.tracker.*method)(arguments...);
  };
}

void bind_tracker(nb::module_& module) {
  nb::class_<TorchTracker::NodeHook>(module, "NodeHook")
      .def("__call__", [](const TorchTracker::NodeHook& hook, nb::handle /*gradients*/) {
        if (hook.tracker->reach(hook.position)) hook.began_backward();
      });
  nb::class_<TorchTracker>(module, "LayerTracker")
      .def(nb::init<nb::object>())
      .def(
          "use_clock",
          [](TorchTracker& self, const nb::object& tick) {
            self.tracker->use_clock(tick.is_none() ? std::function<void()>() : [tick] { tick(); });
          },
          nb::arg().none())
      .def("pause", forwarded(&LayerTracker::pause))
      .def("between_passes",
           [](const TorchTracker& self) { return self.tracker->between_passes(); })
      .def("add_module", forwarded(&LayerTracker::add_module))
      .def("was_seen", [](const TorchTracker& self,
                          std::size_t number) { return self.tracker->was_seen(number); })
      .def("enter", forwarded(&LayerTracker::enter))
      .def("leave", forwarded(&LayerTracker::leave))
      .def("hook_graph", &TorchTracker::hook_graph)
      .def("end_backward", forwarded(&LayerTracker::end_backward))
      .def("begin_activity", forwarded(&LayerTracker::begin_activity))
      .def("end_activity", forwarded(&LayerTracker::end_activity))
      .def("resolve", forwarded(&LayerTracker::resolve))
      .def("close", [](TorchTracker& self) {
        self.tracker->close();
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
