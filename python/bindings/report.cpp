#include "report.h"

#include "base/json.h"
#include "compare/diff_output.h"
#include "figures/figure_data.h"
#include "footprint/footprint.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/work.h"
#include "settings/load_options.h"
#include "support.h"

namespace joulemark::python {
namespace {

using detail::in_quotes;
using detail::text;

/// By their long names on the command line.
using Options = std::map<std::string, nb::bytes>;

std::size_t region_index(const Report& report, const std::string& name) {
  const auto found = detail::regions_named(report, name);
  if (found.size() == 1) return found.front() - report.regions.data();
  if (found.empty())
    throw Error("there is no region " + in_quotes(name), detail::regions_to_choose(report));
  std::vector<std::string> paths;
  for (const RegionReport* region : found) paths.push_back(in_quotes(region->path));
  throw Error("several regions are called " + in_quotes(name),
              "Choose from " + detail::listed(paths, 8));
}

/// In one region, or in the whole run.
double work_in(const Report& report, std::optional<std::size_t> region, const std::string& unit) {
  std::vector<const RegionReport*> regions;
  if (region) regions.push_back(&report.regions.at(*region));
  if (const double work = detail::work_in(report, regions, unit); work > 0) return work;
  throw Error(text("no work in {} was declared{}", in_quotes(unit),
                   region ? " for " + in_quotes(regions.front()->path) : ""),
              detail::units_to_choose(report).value_or("Declare it, as with work={'samples': 64}"));
}

void save(const Report& report, const std::string& kind, const std::string& unit,
          const nb::bytes& path) {
  unlocked([&, file = bytes_of(path)] {
    detail::replace_file(file, kind == "json"  ? to_json(report)
                               : kind == "txt" ? detail::summary(report, {detail::parse_unit(unit)})
                               : report.regions.empty() ? detail::devices_csv(report)
                                                        : detail::regions_csv(report));
  });
}

/// The gate of `joulemark diff`, by a unit of work. It gives that command's text and JSON.
nb::tuple diff(const std::vector<Report>& before, const std::vector<Report>& after,
               std::optional<double> limit, const std::string& unit) {
  const detail::Diff found = detail::compare({"baseline", before}, {"this run", after}, limit,
                                             detail::usual_confidence, {.unit = unit});
  return nb::make_tuple(lenient(diff_text(found, {})), detail::diff_json({found}, limit),
                        found.unsound);
}

}  // namespace

void bind_report(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def("json", [](const Report& report) { return to_json(report); })
      .def("total",
           [](const Report& report, const std::string& key) {
             const detail::Json total = detail::totals_json(report).at(key);
             return total.is_null() ? std::nullopt : std::optional(total.get<double>());
           })
      .def("text",
           [](const Report& report, const std::string& unit) {
             return lenient(detail::summary(report, {detail::parse_unit(unit)}));
           })
      .def("region_index", region_index)
      .def("work_in", work_in, nb::arg().none(), nb::arg())
      .def("save", save)
      .def("timeline", [](const Report& report) {
        nb::dict devices;
        for (const auto& [id, samples] : unlocked([&] { return timeline(report); })) {
          nb::list rows;
          for (const PowerSample& sample : samples) {
            rows.append(
                nb::make_tuple(sample.start.count(), sample.length.count(), number(sample.watts)));
          }
          devices[lenient(id)] = rows;
        }
        return devices;
      });
  module.def("load", [](const nb::bytes& path, const Options& given) {
    LoadOptions options;
    for (const auto& [name, value] : given) detail::set_load_option(options, name, bytes_of(value));
    return unlocked([&, file = bytes_of(path)] { return load(file, options); });
  });
  module.def("result_from_json", [](const std::string& json) {
    return detail::result_from_json(nlohmann::json::parse(json));
  });
  module.def("diff", diff, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("parse_percentage", [](const std::string& value, const std::string& what) {
    return detail::parse_percentage(value, what);
  });
  module.def("replace_file", [](const nb::bytes& path, const std::string& content) {
    detail::replace_file(bytes_of(path), content);
  });
  module.def("singular", detail::singular);
  module.def("with_footprint", [](const Report& report, const Options& given) {
    Rates rates;
    for (const auto& [name, value] : given) detail::set_rate(rates, name, bytes_of(value));
    return unlocked([&] { return with_footprint(report, rates); });
  });
  module.def("figure_data",
             [](const std::vector<std::pair<std::string, std::vector<Report>>>& subjects,
                const std::string& unit) {
               detail::FigureInput input;
               for (const auto& [name, runs] : subjects) input.subjects.push_back({name, runs});
               return unlocked([&] { return figure_data(input, detail::parse_unit(unit)); });
             });
}

}  // namespace joulemark::python
