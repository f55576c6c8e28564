#include "figures/figure_parts.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "base/json.h"
#include "base/text.h"
#include "report/region_table.h"

namespace joulemark::detail::inline figures_folder {

Json table_json(const std::string& title, Table table, bool has_headings) {
  for (Row& row : table.rows) {
    row.resize(table.alignment.size());
    for (std::string& cell : row) cell = printable(cell);
  }
  return {{"title", title},
          {"rows", table.rows},
          {"alignment", table.alignment},
          {"headed", has_headings}};
}

const Report& typical_run(const Subject& subject) {
  std::vector<const Report*> runs;
  for (const Report& run : subject.runs) runs.push_back(&run);
  std::ranges::stable_sort(runs, {}, [](const Report* run) { return compared_joules(*run); });
  return *runs[(runs.size() - 1) / 2];
}

std::vector<std::size_t> drawn_regions(const Report& report, std::size_t most) {
  std::vector<std::size_t> outer;
  std::size_t layer_depth = SIZE_MAX;
  for (std::size_t index = 0; index < report.regions.size(); ++index) {
    const RegionReport& region = report.regions[index];
    if (region.depth > layer_depth) continue;
    layer_depth = region.module_type.empty() ? SIZE_MAX : region.depth;
    if (region.module_type.empty()) outer.push_back(index);
  }
  if (outer.empty()) return costliest_regions(report, most);
  return greatest(std::move(outer), most,
                  [&](std::size_t index) { return report.regions[index].joules; });
}

}  // namespace joulemark::detail::inline figures_folder
