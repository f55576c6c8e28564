#include "compare/yardstick.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "analysis/share_account.h"
#include "base/text.h"

namespace joulemark::detail::inline compare_folder {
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

std::vector<const RegionReport*> named(const Report& run, const std::string& name) {
  auto found = outermost(run, [&](const RegionReport& region) { return region.path == name; });
  return found.empty()
             ? outermost(run, [&](const RegionReport& region) { return region.name == name; })
             : found;
}

/// The work that was declared for these regions or within them; for none, in the whole run.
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

}  // namespace

std::string singular(const std::string& unit) {
  const bool adds_es = unit.ends_with("ches") || unit.ends_with("sses");
  return unit.ends_with('s') && !unit.ends_with("ss")
             ? unit.substr(0, unit.size() - (adds_es ? 2 : 1))
             : unit;
}

double work_of(const RegionReport& region, const std::string& unit) {
  for (const auto& [name, amount] : region.work) {
    if (singular(lower(name)) == singular(lower(unit))) return amount;
  }
  return 0;
}

double others_part(const Report& run, bool measured) {
  Joules all;
  Joules others;
  for (const DeviceReport& device : run.devices) {
    if (!is_compared(device, measured)) continue;
    all += device.joules.value_or(Joules{});
    if (device.share) others += device.share->others.value_or(Joules{});
  }
  return all > Joules{} ? others / all : 0;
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

Yardstick Yardstick::settled(const Runs& runs) const {
  Yardstick result = *this;
  const auto has_only_shares = [](const Report* run) {
    return !has_measurement(*run) && job_joules(*run) > Joules{};
  };
  const auto has_neighbors = [](const Report* run) { return others_part(*run, false) > 0.05; };
  if (!by_share)
    result.by_share =
        std::ranges::all_of(runs, has_only_shares) && std::ranges::any_of(runs, has_neighbors);
  if (region.empty() || !unit.empty()) return result;
  std::vector<const RegionReport*> regions;
  for (const Report* run : runs)
    std::ranges::copy(named(*run, region), std::back_inserter(regions));
  result.unit = common_unit(regions);
  return result;
}

Yardstick::Figure Yardstick::of(const RegionReport& part, double others, bool measured) const {
  const auto joules = measured ? part.measured_joules : part.estimated_joules;
  // An estimate is never resolved, but it is compared only with its like.
  const bool sure =
      mostly_estimated(part) && part.error_joules <= part.joules.value_or(Joules{}) * 0.05;
  // Shares are not known by region, so little may be owed to others.
  if (!by_share.value_or(false)) others = 0;
  return {joules.value_or(Joules{}).value * (1 - others),
          part.error_joules.value_or(Joules{}).value, (part.resolved || sure) && others <= 0.1};
}

std::optional<Yardstick::Figure> Yardstick::of(const Report& run, bool measured) const {
  const auto whole = by_share.value_or(false) ? job_joules(run)
                     : measured               ? run.measured_joules
                                              : run.estimated_joules;
  const std::vector<const RegionReport*> regions =
      region.empty() ? std::vector<const RegionReport*>() : named(run, region);
  if (!whole || (!region.empty() && regions.empty())) return std::nullopt;
  Figure sum{region.empty() ? whole->value : 0};
  for (const RegionReport* part : regions) {
    const Figure figure = of(*part, others_part(run, measured), measured);
    sum = {sum.joules + figure.joules, sum.error + figure.error, sum.resolved && figure.resolved};
  }
  const double work = unit.empty() ? 1 : work_in(run, regions, unit);
  if (work <= 0) return std::nullopt;
  return Figure{sum.joules / work, sum.error / work, sum.resolved};
}

Error Yardstick::lack_in(const Report& run, const std::string& name) const {
  std::vector<std::string> paths;
  std::vector<std::string> units;
  for (const RegionReport& other : run.regions) {
    paths.push_back(in_quotes(other.path));
    for (const auto& entry : other.work) {
      if (std::ranges::count(units, in_quotes(entry.first)) == 0)
        units.push_back(in_quotes(entry.first));
    }
  }
  if (by_share.value_or(false) && !job_joules(run))
    return {text("the job's share in {} is unknown", in_quotes(name)), "Use --compare total"};
  if (!region.empty() && named(run, region).empty()) {
    return {text("{} has no region {}", in_quotes(name), in_quotes(region)),
            paths.empty() ? "Mark it in the program" : "Choose from " + listed(paths, 8)};
  }
  return {text("{} declares no work{}", in_quotes(name), words()),
          units.empty() ? "Declare it for a region, or use --region NAME --per call"
                        : "Choose from " + listed(units, 8)};
}

std::string Yardstick::words() const {
  return (region.empty() ? "" : " in " + in_quotes(region)) +
         (unit.empty() ? "" : " per " + printable(singular(unit)));
}

std::optional<Yardstick> main_work_of(const Runs& runs, bool by_share) {
  if (runs.empty()) return std::nullopt;
  const RegionReport* best = nullptr;
  for (const RegionReport& region : runs.front()->regions) {
    if (!region.work.empty() && (best == nullptr || region.joules > best->joules)) best = &region;
  }
  if (best == nullptr) return std::nullopt;
  const Yardstick yardstick = Yardstick{by_share, best->path}.settled(runs);
  const auto has_it = [&](const Report* run) {
    return yardstick.of(*run, has_measurement(*run)).has_value();
  };
  return !yardstick.unit.empty() && std::ranges::all_of(runs, has_it) ? std::optional(yardstick)
                                                                      : std::nullopt;
}

}  // namespace joulemark::detail::inline compare_folder
