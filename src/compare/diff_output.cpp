#include "compare/diff_output.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "compare/change_text.h"
#include "report/json.h"

namespace joulemark::detail::inline compare_folder {
namespace {

constexpr std::size_t most_region_differences = 50;

Row difference_row(std::string title, const Difference& difference, Metric::Kind kind,
                   const Style& style, bool estimated, std::vector<std::string> notes = {}) {
  const auto& change = difference.change;
  if (!difference.resolved) notes.emplace_back("unresolved");
  if (difference.detectable == false) notes.emplace_back("no detectable difference");
  if (difference.inconclusive) notes.emplace_back("inconclusive");
  if (difference.exceeds) notes.emplace_back("above the limit");
  return {std::move(title),
          spread_text(difference.before, kind, style, estimated),
          spread_text(difference.after, kind, style, estimated),
          change ? percent_text(change->value) : "",
          change && change->interval ? interval_text(*change->interval) : "",
          join(notes, ", ")};
}

std::vector<std::string> notes_on(const RegionDifference& region) {
  if (!region.before && region.calls_before == 0) return {"new"};
  if (!region.after && region.calls_after == 0) return {"gone"};
  if (std::abs(region.calls_after - region.calls_before) < 0.5) return {};
  return {text("{:.0f} to {:.0f} calls", region.calls_before, region.calls_after)};
}

/// Those above the limit, and then those that changed by the most joules, in their own order.
std::vector<const RegionDifference*> most_changed(const Diff& diff) {
  std::vector<const RegionDifference*> shown;
  for (const RegionDifference& region : diff.regions) shown.push_back(&region);
  return greatest(std::move(shown), most_region_differences, [](const RegionDifference* region) {
    return std::pair(region->exceeds, std::abs(region->gain()));
  });
}

/// Those whose energy changed by a hundredth of the whole, and by more than their errors.
void add_function_rows(const Diff& diff, const Style& style, Table& table) {
  constexpr std::size_t most = 15;
  if (diff.functions.empty()) return;
  const double least = 0.01 * diff.total.value_or(diff.energy).after.value_or(Spread{}).mean;
  const std::size_t first = table.rows.size();
  for (const FunctionDifference& function : diff.functions) {
    if (std::abs(function.gain()) < least || function.detectable == false ||
        table.rows.size() == first + most)
      continue;
    std::vector<std::string> notes{function.gain() > 0 ? "more" : "less"};
    if (std::abs(function.self_change) < std::abs(function.gain()) / 2)
      notes.front() += ", in the functions that it calls";
    const std::string title = text("  {} {}", cut_to(function.name, 44), function.file);
    table.rows.push_back(
        difference_row(title, function, Metric::Kind::energy, style, !diff.measured, notes));
  }
  table.rows.insert(table.rows.begin() + static_cast<std::ptrdiff_t>(first),
                    table.rows.size() > first
                        ? Row{"by function:"}
                        : Row{"by function:", "", "", "", "", "no detectable difference"});
}

Json difference_json(const Difference& difference) {
  Json json{{"old", spread_json(difference.before)},
            {"new", spread_json(difference.after)},
            {"change", nullptr},
            {"low", nullptr},
            {"high", nullptr}};
  if (difference.change) json.update(change_json(difference.change));
  json["detectable"] = or_null(difference.detectable);
  json["exceeds"] = difference.exceeds;
  json["inconclusive"] = difference.inconclusive;
  return json;
}

}  // namespace

std::string diff_text(const Diff& diff, const Style& style) {
  Table table{{{"", "old", "new", "change", "95% interval", ""}}, "lrrrrl"};
  const auto add_energy = [&](const Yardstick& yardstick, const Difference& difference) {
    const char* kind = yardstick.by_share.value_or(false) ? "job's share"
                       : diff.measured                    ? "measured"
                                                          : "estimated";
    table.rows.push_back(difference_row(kind + yardstick.words(), difference, Metric::Kind::energy,
                                        style, !diff.measured));
  };
  add_energy(diff.yardstick, diff.energy);
  if (diff.work) add_energy(diff.work->first, diff.work->second);
  if (const auto& total = diff.total) {
    add_energy({}, *total);
    table.rows.back().back() = "not compared";
  }
  if (diff.estimated)
    table.rows.push_back(difference_row("estimated", *diff.estimated, Metric::Kind::energy, style,
                                        true, {"not compared"}));
  if (diff.time)
    table.rows.push_back(difference_row("time", *diff.time, Metric::Kind::time, style, false));
  if (!diff.regions.empty()) table.rows.push_back({"by region:"});
  for (const RegionDifference* region : most_changed(diff))
    table.rows.push_back(
        difference_row("  " + region->path + Yardstick{.unit = region->unit}.words(), *region,
                       Metric::Kind::energy, style, !diff.measured, notes_on(*region)));
  add_function_rows(diff, style, table);
  std::string out = style.bold(text("joulemark: from {} to {}", in_quotes(diff.before_name),
                                    in_quotes(diff.after_name))) +
                    "\n\n" + table_text(std::move(table));
  if (diff.regions.size() > most_region_differences) {
    out += text("  {} regions that changed less are not shown; --json has all.\n",
                diff.regions.size() - most_region_differences);
  }
  if (diff.energy.change && !diff.energy.change->interval) {
    out += "\n  One run of each does not show how much runs vary; `joulemark bench` does.\n";
  }
  return out + warnings_text(diff.warnings, style);
}

std::string diff_json(const std::vector<Diff>& diffs, std::optional<double> limit) {
  Json comparisons = Json::array();
  for (const Diff& diff : diffs) {
    Json regions = Json::array();
    for (const RegionDifference& region : diff.regions) {
      Json& json = regions.emplace_back(Json{{"path", region.path},
                                             {"per", unless_empty(region.unit)},
                                             {"resolved", region.resolved},
                                             {"old_calls", region.calls_before},
                                             {"new_calls", region.calls_after}});
      json.update(difference_json(region));
    }
    Json functions = Json::array();
    for (const FunctionDifference& function : diff.functions) {
      functions
          .emplace_back(Json{{"name", function.name},
                             {"file", function.file},
                             {"self_change_joules", function.self_change}})
          .update(difference_json(function));
    }
    Json time;
    if (const auto& change = diff.time) time = difference_json(*change);
    comparisons.push_back({{"old", diff.before_name},
                           {"new", diff.after_name},
                           {"compared", diff.yardstick.by_share.value_or(false) ? "job_joules"
                                        : diff.measured ? "measured_joules"
                                                        : "estimated_joules"},
                           {"region", unless_empty(diff.yardstick.region)},
                           {"per", unless_empty(diff.yardstick.unit)},
                           {"energy", difference_json(diff.energy)},
                           {"time", time},
                           {"regions", std::move(regions)},
                           {"functions", std::move(functions)},
                           {"warnings", diff.warnings}});
  }
  return dump({{"schema", 1},
               {"fail_above", or_null(limit)},
               {"exceeds", std::ranges::any_of(diffs, &Diff::exceeds)},
               {"inconclusive", std::ranges::any_of(diffs, &Diff::inconclusive)},
               {"comparisons", std::move(comparisons)}},
              2) +
         "\n";
}

}  // namespace joulemark::detail::inline compare_folder
