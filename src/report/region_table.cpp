#include "report/region_table.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/time.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// The part of each region's energy to show. Children that ran at once each count all energy of
/// that time, so where they would add up to more than their parent, they show their shares of it.
std::vector<double> shown_parts(const std::vector<RegionReport>& regions) {
  const std::size_t root = regions.size();
  std::vector<std::size_t> parents;
  std::vector<std::size_t> ancestors;
  for (const RegionReport& region : regions) {
    ancestors.resize(std::min(region.depth, ancestors.size()));
    parents.push_back(ancestors.empty() ? root : ancestors.back());
    ancestors.push_back(parents.size() - 1);
  }
  const auto whole = [&](std::size_t index) { return regions[index].joules.value_or(Joules{}); };
  std::vector<Joules> children(root + 1);
  std::vector<Joules> shares(root + 1);
  for (std::size_t index = root; index-- > 0;) {
    shares[parents[index]] += shares[index] += regions[index].self_joules.value_or(Joules{});
    children[parents[index]] += whole(index);
  }
  std::vector<double> parts(root, 1);
  for (std::size_t index = 0; index < root; ++index) {
    const std::size_t parent = parents[index];
    if (parent == root || shares[parent] <= Joules{} || whole(index) <= Joules{}) continue;
    const Joules shown = whole(parent) * parts[parent];
    if (children[parent] > shown * 1.001 || parts[parent] < 1)
      parts[index] = std::min(shown * (shares[index] / shares[parent]) / whole(index), 1.0);
  }
  return parts;
}

Row region_row(RegionReport region, double part, const Style& style, bool timed) {
  const std::optional<Joules> whole = region.joules;
  for (auto* figure :
       {&region.joules, &region.measured_joules, &region.estimated_joules, &region.error_joules}) {
    if (*figure) *figure = figure->value_or(Joules{}) * part;
  }
  const bool estimated = region.estimated_joules > Joules{};
  const auto each = [&](double amount) {
    return region.joules && amount > 0 ? style.energy(*region.joules * (1 / amount), estimated)
                                       : "-";
  };
  std::vector<std::string> notes;
  for (const auto& [unit, amount] : region.work) notes.push_back(text("{}/{}", each(amount), unit));
  if (part < 0.999) notes.push_back("its share of " + style.energy(whole, estimated));
  if (region.isolated) notes.emplace_back("isolated");
  if (!region.resolved) notes.emplace_back("unresolved");
  const bool mixed = estimated && region.measured_joules > Joules{};
  return {name_cell(region.name, region.phase, region.depth),
          std::to_string(region.count),
          timed ? duration_text(region.seconds) : "",
          style.energy(region.joules, estimated),
          mixed ? style.energy(region.measured_joules) : "",
          error_cell(region.error_joules, region.joules.value_or(Joules{}),
                     region.measured_joules > region.estimated_joules),
          each(static_cast<double>(region.count)),
          join(notes, ", ")};
}

}  // namespace

std::string error_cell(std::optional<Joules> error, Joules joules, bool mostly_measured) {
  if (!error || !mostly_measured || joules <= Joules{}) return "";
  const double percent = 100 * (*error / joules);
  return text("±{:.{}f}%", std::max(percent, 0.1), percent < 9.95 ? 1 : 0);
}

std::string name_cell(const std::string& name, const std::string& phase, std::size_t depth) {
  constexpr std::size_t longest = 48;
  const bool cut = phase == "kernel" && name.size() > longest;
  return std::string(2 * depth, ' ') + (cut ? text("{}...", cut_to(name, longest - 3)) : name);
}

std::vector<std::size_t> costliest_regions(const Report& report, std::size_t most) {
  std::vector<std::size_t> shown(report.regions.size());
  std::iota(shown.begin(), shown.end(), 0);
  // A parent comes first, and never has less than its children.
  return greatest(std::move(shown), most,
                  [&](std::size_t region) { return report.regions[region].joules; });
}

Table region_table(const Report& report, const Style& style, std::size_t most) {
  std::vector<Row> rows{{"region", "count", "time", "energy", "measured", "error", "per call", ""}};
  const std::vector<double> parts = shown_parts(report.regions);
  for (const std::size_t region : costliest_regions(report, most))
    rows.push_back(region_row(report.regions[region], parts[region], style, report.timed));
  rows.push_back({"(unmarked)", "", "",
                  style.energy(report.unmarked_joules, report.estimated_joules > Joules{})});
  return {std::move(rows), "lrrrrrrl"};
}

}  // namespace joulemark::detail::inline report_folder
