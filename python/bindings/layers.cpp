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
#include "support.h"

namespace joulemark::python {
namespace {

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
