#include "report/work.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// The outermost regions that pass a test.
template <class Test>
std::vector<const RegionReport*> outermost(const Report& run, Test test) {
  std::vector<const RegionReport*> found;
  bool within = false;
  for (const RegionReport& region : run.regions) {
    within = within && region.depth > found.back()->depth;
    if (within || !test(region)) continue;
    found.push_back(&region);
    within = true;
  }
  return found;
}

}  // namespace

std::string singular(const std::string& unit) {
  if (unit.size() > 4 && unit.ends_with("ies")) return unit.substr(0, unit.size() - 3) + "y";
  const bool adds_es = unit.ends_with("ches") || unit.ends_with("sses");
  return unit.ends_with('s') && !unit.ends_with("ss")
             ? unit.substr(0, unit.size() - (adds_es ? 2 : 1))
             : unit;
}

std::vector<const RegionReport*> regions_named(const Report& run, const std::string& name) {
  auto found = outermost(run, [&](const RegionReport& region) { return region.path == name; });
  return found.empty()
             ? outermost(run, [&](const RegionReport& region) { return region.name == name; })
             : found;
}

double work_of(const RegionReport& region, const std::string& unit) {
  for (const auto& [name, amount] : region.work) {
    if (singular(lower(name)) == singular(lower(unit))) return amount;
  }
  return 0;
}

double work_in(const Report& run, const std::vector<const RegionReport*>& regions,
               const std::string& unit) {
  const auto counts = [&](const RegionReport& region) {
    const auto contains_it = [&](const RegionReport* outer) {
      return (region.path + "/").starts_with(outer->path + "/");
    };
    return work_of(region, unit) > 0 &&
           (regions.empty() || std::ranges::any_of(regions, contains_it));
  };
  double work = 0;
  for (const RegionReport* region : outermost(run, counts)) work += work_of(*region, unit);
  if (work > 0 || singular(unit) != call_unit) return work;
  for (const RegionReport* region : regions) work += static_cast<double>(region->count);
  return work;
}

std::string common_unit(const std::vector<const RegionReport*>& regions) {
  std::string found;
  if (regions.empty()) return found;
  for (const auto& entry : regions.front()->work) {
    const auto declares = [&](const RegionReport* region) {
      return work_of(*region, entry.first) > 0;
    };
    // Samples may differ in length, and tokens do not.
    if ((found.empty() || entry.first == "tokens") && std::ranges::all_of(regions, declares))
      found = entry.first;
  }
  return found;
}

const RegionReport* main_work_region(const Report& run) {
  const RegionReport* best = nullptr;
  for (const RegionReport& region : run.regions) {
    if (!region.work.empty() && (best == nullptr || region.joules > best->joules)) best = &region;
  }
  return best;
}

const RegionReport* wait_before(const Report& run, const RegionReport& step) {
  const auto is_named = [&](const char* word) { return contains(lower(step.name), word); };
  if (step.work.empty() &&
      std::ranges::none_of(std::array{"step", "batch", "iter", "train"}, is_named))
    return nullptr;
  const std::string path = step.path.substr(0, step.path.size() - step.name.size()) + "wait";
  const auto wait = std::ranges::find(run.regions, path, &RegionReport::path);
  const bool alternates =
      wait != run.regions.end() && step.count <= wait->count && wait->count <= 2 * step.count;
  return alternates && &*wait != &step ? &*wait : nullptr;
}

std::string shortest_name(const Report& run, const RegionReport& region) {
  return std::ranges::count(run.regions, region.name, &RegionReport::name) > 1 ? region.path
                                                                               : region.name;
}

std::string regions_to_choose(const Report& run) {
  std::vector<std::string> paths;
  for (const RegionReport& region : run.regions) paths.push_back(in_quotes(region.path));
  return paths.empty() ? "Mark it in the program" : "Choose from " + listed(paths, 8);
}

std::optional<std::string> units_to_choose(const Report& run) {
  std::vector<std::string> units;
  for (const RegionReport& region : run.regions) {
    for (const auto& entry : region.work) {
      if (std::ranges::count(units, in_quotes(entry.first)) == 0)
        units.push_back(in_quotes(entry.first));
    }
  }
  return units.empty() ? std::nullopt : std::optional("Choose from " + listed(units, 8));
}

}  // namespace joulemark::detail::inline report_folder
