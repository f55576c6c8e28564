#include "compare/yardstick.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "analysis/share_account.h"
#include "base/text.h"

namespace joulemark::detail::inline compare_folder {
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

Yardstick Yardstick::settled(const Runs& runs) const {
  Yardstick result = *this;
  const auto has_only_shares = [](const Report* run) {
    return !has_measurement(*run) && job_joules(*run).has_value();
  };
  const auto has_neighbors = [](const Report* run) { return others_part(*run, false) > 0.05; };
  if (!by_share)
    result.by_share =
        std::ranges::all_of(runs, has_only_shares) && std::ranges::any_of(runs, has_neighbors);
  if (region.empty() || !unit.empty()) return result;
  std::vector<const RegionReport*> regions;
  for (const Report* run : runs)
    std::ranges::copy(regions_named(*run, region), std::back_inserter(regions));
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
          part.error_joules.value_or(Joules{}).value, (part.resolved || sure) && others <= 0.1,
          part.seconds.count()};
}

std::optional<Yardstick::Figure> Yardstick::of(const Report& run, bool measured) const {
  const auto whole = by_share.value_or(false) ? job_joules(run)
                     : measured               ? run.measured_joules
                                              : run.estimated_joules;
  const std::vector<const RegionReport*> regions =
      region.empty() ? std::vector<const RegionReport*>() : regions_named(run, region);
  if (!whole || (!region.empty() && regions.empty())) return std::nullopt;
  Figure sum;
  if (region.empty()) sum = {.joules = whole->value, .seconds = run.seconds.count()};
  // The kernel counts a job's CPU time in ticks, so one that mostly waits gets one or none.
  constexpr Seconds tick = 10ms;
  if (region.empty() && by_share.value_or(false) && !measured && run.seconds > 0s)
    sum.error = run.estimated_joules.value_or(Joules{}).value * (tick / run.seconds);
  const auto add = [&](const RegionReport* part, bool must_be_resolved) {
    const Figure figure = of(*part, others_part(run, measured), measured);
    sum = {sum.joules + figure.joules, sum.error + figure.error,
           sum.resolved && (figure.resolved || !must_be_resolved), sum.seconds + figure.seconds};
  };
  for (const RegionReport* part : regions) {
    add(part, true);
    if (const RegionReport* wait = with_waits ? wait_before(run, *part) : nullptr) add(wait, false);
  }
  const double work = unit.empty() ? 1 : work_in(run, regions, unit);
  if (work <= 0) return std::nullopt;
  return Figure{sum.joules / work, sum.error / work, sum.resolved, sum.seconds / work};
}

Error Yardstick::lack_in(const Report& run, const std::string& name) const {
  if (by_share.value_or(false) && !job_joules(run))
    return {text("the job's share in {} is unknown", in_quotes(name)), "Use --compare total"};
  if (!region.empty() && regions_named(run, region).empty())
    return {text("{} has no region {}", in_quotes(name), in_quotes(region)),
            regions_to_choose(run)};
  return {
      text("{} declares no work{}", in_quotes(name), words()),
      units_to_choose(run).value_or("Declare it for a region, or use --region NAME --per call")};
}

std::string Yardstick::words() const {
  return (region.empty() ? "" : " in " + in_quotes(region)) + (with_waits ? " and its waits" : "") +
         (unit.empty() ? "" : " per " + printable(singular(unit)));
}

std::optional<Yardstick> main_work_of(const Runs& runs, bool by_share) {
  if (runs.empty()) return std::nullopt;
  const RegionReport* best = main_work_region(*runs.front());
  if (best == nullptr) return std::nullopt;
  const Yardstick yardstick = Yardstick{by_share, best->path}.settled(runs);
  const auto has_it = [&](const Report* run) {
    return yardstick.of(*run, has_measurement(*run)).has_value();
  };
  return !yardstick.unit.empty() && std::ranges::all_of(runs, has_it) ? std::optional(yardstick)
                                                                      : std::nullopt;
}

}  // namespace joulemark::detail::inline compare_folder
