#include "layers/layer_output.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "base/errors.h"
#include "base/json.h"
#include "report/csv_row.h"
#include "report/region_table.h"

namespace joulemark::detail::inline layers_folder {
namespace {

std::string share_text(Joules part, const Report& report) {
  return report.joules > Joules{} ? text("{:.1f}%", 100 * (part / report.joules.value_or(Joules{})))
                                  : "";
}

Row layer_cells(const LayerRow& row, const Report& report, Grouping grouping, const Style& style) {
  const bool estimated = report.estimated_joules > Joules{} &&
                         (grouping != Grouping::device || row.self_estimated_joules > Joules{});
  std::vector<std::string> notes;
  if (row.isolated) notes.emplace_back("isolated");
  if (!row.resolved && row.count > 0) notes.emplace_back("unresolved");
  const bool of_modules = grouping <= Grouping::block;
  return {
      name_cell(row.name, row.phase, row.depth),
      row.module_type,
      row.phase == row.name ? "" : row.phase,
      row.count > 0 ? std::to_string(row.count) : "",
      duration_text(row.seconds),
      style.energy(row.joules, estimated),
      error_cell(row.error_joules, row.joules, report.measured_joules > report.estimated_joules),
      of_modules ? style.energy(row.self_joules, estimated) : "",
      share_text(row.self_joules, report),
      row.count > 0 ? style.energy(row.joules * (1 / static_cast<double>(row.count)), estimated)
                    : "",
      join(notes, ", ")};
}

/// About `most`: those with the most energy of their own, each with the rows that hold it.
std::vector<bool> rows_to_show(const std::vector<LayerRow>& rows, std::size_t most) {
  std::vector<std::vector<std::size_t>> lineages;
  std::vector<std::size_t> lineage;
  for (const LayerRow& row : rows) {
    lineage.resize(std::min(row.depth, lineage.size()));
    lineage.push_back(lineages.size());
    lineages.push_back(lineage);
  }
  std::ranges::stable_sort(lineages, std::greater{},
                           [&](const auto& path) { return rows[path.back()].self_joules; });
  std::vector<bool> shown(rows.size());
  std::size_t count = 0;
  for (const auto& path : lineages) {
    if (count >= most) break;
    for (const std::size_t index : path) {
      count += shown[index] ? 0 : 1;
      shown[index] = true;
    }
  }
  return shown;
}

}  // namespace

Grouping parse_grouping(std::string_view name) {
  const std::map<std::string_view, Grouping> groupings{{"module", Grouping::module},
                                                       {"block", Grouping::block},
                                                       {"type", Grouping::type},
                                                       {"phase", Grouping::phase},
                                                       {"device", Grouping::device}};
  if (groupings.contains(name)) return groupings.at(name);
  throw UsageError(text("layers cannot be grouped by {}", in_quotes(name)),
                   "Choose module, block, type, phase or device");
}

Table layer_table(const Report& report, Grouping grouping, const Style& style, std::size_t most) {
  const std::vector<LayerRow> rows = layer_rows(report, grouping);
  Table table{{{"name", "type", "phase", "count", "time", "energy", "error", "own", "share",
                "per call", ""}},
              "lllrrrrrrrl"};
  const std::vector<bool> shown = rows_to_show(rows, most);
  LayerRow others;
  std::size_t hidden = 0;
  for (const LayerRow& row : rows) {
    if (!shown[&row - rows.data()] && &row != &rows.back()) {
      others.joules = others.self_joules += row.self_joules;
      others.seconds += row.self_seconds;
      others.name = text("({} smaller rows)", ++hidden);
      continue;
    }
    if (&row == &rows.back() && hidden > 0)
      table.rows.push_back(layer_cells(others, report, grouping, style));
    table.rows.push_back(layer_cells(row, report, grouping, style));
  }
  return table;
}

Json layers_json(const Report& report, Grouping grouping) {
  Json rows = Json::array();
  for (const LayerRow& row : layer_rows(report, grouping)) {
    Json& json = rows.emplace_back(
        Json{{"name", row.name},
             {"module_type", row.module_type},
             {"phase", row.phase},
             {"depth", row.depth},
             {"count", row.count},
             {"seconds", row.seconds.count()},
             {"joules", row.joules.value},
             {"joules_per_call",
              row.count > 0 ? Json(row.joules.value / static_cast<double>(row.count)) : Json()},
             {"error_joules", or_null(row.error_joules)},
             {"resolved", row.resolved},
             {"isolated", row.isolated},
             {"self_seconds", row.self_seconds.count()},
             {"self_joules", row.self_joules.value},
             {"self_estimated_joules", row.self_estimated_joules.value}});
    for (const DeviceReport& device : report.devices) {
      if (!device.in_total || !device.joules) continue;
      json["self_joules." + device.id] =
          row.devices.contains(device.id) ? row.devices.at(device.id).value : 0;
    }
  }
  return rows;
}

std::string layers_csv(const Report& report, Grouping grouping) {
  std::string out;
  for (const Json& row : layers_json(report, grouping)) {
    CsvRow headings;
    CsvRow cells;
    for (const auto& entry : row.items()) {
      headings << entry.key();
      const Json& value = entry.value();
      cells << (value.is_string() ? value.get<std::string>() : value.is_null() ? "" : dump(value));
    }
    if (out.empty()) out = headings.finish({}, {});
    out += cells.finish({}, {});
  }
  return out;
}

void passes_csv(const Report& report, const std::function<void(std::string_view)>& write) {
  const std::vector<LayerRow> rows = layer_rows(report, Grouping::module);
  write("pass,name,phase,seconds,joules\n");
  for (const PassPart& part : pass_parts(report)) {
    CsvRow cells;
    cells << static_cast<double>(part.pass) << rows[part.row].name << rows[part.row].phase
          << part.seconds << part.joules.value;
    write(cells.finish({}, {}));
  }
}

}  // namespace joulemark::detail::inline layers_folder
