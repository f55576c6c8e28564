#include "report/region_table.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

constexpr std::size_t most_rows = 50;

/// A parent never has less than its children, so the costliest regions still form a tree.
std::vector<const RegionReport*> costliest(const std::vector<RegionReport>& regions) {
  std::vector<const RegionReport*> shown;
  for (const RegionReport& region : regions) shown.push_back(&region);
  std::ranges::stable_sort(shown, std::greater{},
                           [](const RegionReport* region) { return region->joules; });
  shown.resize(std::min(shown.size(), most_rows));
  std::ranges::sort(shown);
  return shown;
}

Row region_row(const RegionReport& region, const Style& style) {
  const bool estimated = region.estimated_joules > Joules{};
  const auto each = [&](double amount) {
    return region.joules && amount > 0 ? style.energy(*region.joules * (1 / amount), estimated)
                                       : "-";
  };
  std::vector<std::string> notes;
  for (const auto& [unit, amount] : region.work) notes.push_back(text("{}/{}", each(amount), unit));
  if (!region.resolved) notes.emplace_back("unresolved");
  std::string error;
  // Beside a figure that is mostly an estimate, the fit's small error would mislead.
  if (region.error_joules && region.measured_joules > region.estimated_joules) {
    const double percent = 100 * (*region.error_joules / region.joules.value_or(Joules{}));
    error = text("±{:.{}f}%", std::max(percent, 0.1), percent < 9.95 ? 1 : 0);
  }
  const bool mixed = estimated && region.measured_joules > Joules{};
  return {std::string(2 * region.depth, ' ') + region.name,
          std::to_string(region.count),
          duration_text(region.seconds),
          style.energy(region.joules, estimated),
          mixed ? style.energy(region.measured_joules) : "",
          error,
          each(static_cast<double>(region.count)),
          join(notes, ", ")};
}

}  // namespace

std::string region_table(const Report& report, const Style& style) {
  if (report.regions.empty()) return "";
  std::vector<Row> rows{{"region", "count", "time", "energy", "measured", "error", "per call", ""}};
  for (const RegionReport* region : costliest(report.regions))
    rows.push_back(region_row(*region, style));
  rows.push_back({"(unmarked)", "", "",
                  style.energy(report.unmarked_joules, report.estimated_joules > Joules{})});
  std::string out = "\n";
  for (const std::string& line : table_lines(std::move(rows), "lrrrrrrl"))
    out += "  " + line + "\n";
  if (report.regions.size() > most_rows) {
    out += text("  {} smaller regions are not shown; --json has all.\n",
                report.regions.size() - most_rows);
  }
  return out;
}

}  // namespace joulemark::detail
