#include "compare/diff.h"

#include <cmath>

#include "analysis/analysis.h"
#include "base/text.h"
#include "compare/neighbors.h"

namespace joulemark::detail::inline compare_folder {
namespace {

/// A figure's values in the runs of one side.
struct Values {
  std::vector<double> values;
  double error = 0;  ///< The sensor fit's, in one run.
  double calls = 0;
  double self = 0;    ///< A function's own joules, as a mean.
  double joules = 0;  ///< A region's, as a mean, whatever its unit.
  bool resolved = true;

  void add(const Yardstick::Figure& figure) {
    values.push_back(figure.joules);
    error = figure.error;
    resolved = resolved && figure.resolved;
  }
};

/// Throws Error if a run lacks the figure.
Values values_of(const Subject& subject, const Yardstick& yardstick, bool measured) {
  Values all;
  for (const Report& run : subject.runs) {
    const auto figure = yardstick.of(run, measured);
    if (!figure) throw yardstick.lack_in(run, subject.name);
    all.add(*figure);
  }
  return all;
}

/// By path, for the regions for which all runs declare the same unit of work.
std::map<std::string, std::string> units_in(const Runs& runs) {
  std::map<std::string, std::vector<const RegionReport*>> by_path;
  for (const Report* run : runs) {
    for (const RegionReport& region : run->regions) by_path[region.path].push_back(&region);
  }
  std::map<std::string, std::string> units;
  for (const auto& [path, regions] : by_path)
    units[path] = regions.size() == runs.size() ? common_unit(regions) : "";
  return units;
}

struct Side {
  Side(const Subject& subject, const Diff& diff, const std::map<std::string, std::string>& units) {
    const bool measured = diff.measured;
    const auto runs = static_cast<double>(subject.runs.size());
    for (const Report& run : subject.runs) {
      const auto joules = measured ? run.measured_joules : run.estimated_joules;
      if (!joules || has_measurement(run) != measured) {
        throw Error(text("{} has no {} energy to compare", in_quotes(subject.name),
                         measured ? "measured" : "known"),
                    "Compare results from machines with the same sensors; a measurement says "
                    "nothing about an estimate");
      }
      energy.values.push_back(joules->value);
      if (run.timed) time.values.push_back(run.seconds.count());
      if (measured && run.estimated_joules > Joules{})
        estimated.values.push_back(run.estimated_joules.value_or(Joules{}).value);
      add_regions(run, diff, units, runs);
      add_functions(run, measured, runs);
      add_devices(run, measured, runs);
      crashed = crashed || subject.stopped || has_failed(run);
      complete = complete && run.complete;
      lacks_gpu = lacks_gpu || is_without_its_gpu(run);
    }
    // A region that some runs never entered cost them nothing.
    for (auto& entry : regions) {
      std::vector<double>& values = entry.second.values;
      if (!values.empty()) values.resize(std::max(values.size(), subject.runs.size()));
    }
  }

  static bool is_without_its_gpu(const Report& run) {
    return std::ranges::count(run.warnings, "gpu-unavailable", &Warning::code) > 0 ||
           std::ranges::any_of(run.devices, [](const DeviceReport& device) {
             return device.in_total && !device.joules && contains(device.id, "gpu:");
           });
  }

  void add_regions(const Report& run, const Diff& diff,
                   const std::map<std::string, std::string>& units, double runs) {
    const double others = others_part(run, diff.measured);
    for (const RegionReport& region : run.regions) {
      const auto [entry, added] = regions.try_emplace(region.path);
      if (added) order.push_back(region.path);
      Values& gathered = entry->second;
      gathered.calls += static_cast<double>(region.count) / runs;
      if (!(diff.measured ? region.measured_joules : region.estimated_joules)) continue;
      const Yardstick::Figure figure = diff.yardstick.of(region, others, diff.measured);
      const std::string& unit = units.at(region.path);
      const double work = unit.empty() ? 1 : work_of(region, unit);
      gathered.add({figure.joules / work, figure.error / work, figure.resolved});
      gathered.joules += figure.joules / runs;
    }
  }

  /// Lines move when code is edited, so functions of one name in one file count as one.
  void add_functions(const Report& run, bool measured, double runs) {
    for (const FunctionReport& function : run.functions) {
      if (function.joules <= Joules{}) continue;
      Values& gathered =
          functions[{function.name, function.file.substr(function.file.rfind('/') + 1)}];
      const Joules joules = measured ? function.measured_joules : function.estimated_joules;
      gathered.values.resize(energy.values.size());
      gathered.values.back() += joules.value;
      gathered.self += function.self_joules.value * (joules / function.joules) / runs;
      gathered.error = std::max(gathered.error, function.error_joules.value);
      gathered.resolved = gathered.resolved && !function.by_time;
    }
  }

  void add_devices(const Report& run, bool measured, double runs) {
    for (const DeviceReport& device : run.devices) {
      if (!is_compared(device, measured)) continue;
      const std::string_view id = std::string_view(device.id).substr(device.id.rfind('/') + 1);
      const double missing = run.seconds > 0s ? device.gap / run.seconds : 0;
      devices[std::string(kind_of(id))] += (1 - missing) / runs;
    }
  }

  Values energy;
  Values time;
  Values estimated;
  std::map<std::string, Values> regions;
  std::vector<std::string> order;
  std::map<std::pair<std::string, std::string>, Values> functions;  ///< By name and file.
  /// By kind, less their gaps.
  std::map<std::string, double> devices;
  bool crashed = false;
  bool complete = true;
  bool lacks_gpu = false;
};

Difference difference_of(const Values& before, const Values& after, double confidence) {
  Difference result{spread_of(before.values), spread_of(after.values)};
  result.resolved = before.resolved && after.resolved;
  if (!result.before || !result.after) return result;
  result.change = change_between(*result.before, *result.after, confidence);
  const double error = std::hypot(before.error, after.error);
  if (result.change && result.change->interval) {
    result.detectable = result.change->detectable();
  } else if (error > 0) {
    result.detectable = std::abs(result.after->mean - result.before->mean) >= 2 * error;
  }
  return result;
}

/// A figure that is `decisive` must be known to keep the limit. Of the many others, chance would
/// put some above it, so they are in doubt only if they seem to be far above.
void hold_to(std::optional<double> limit, Difference& difference, bool decisive) {
  constexpr double far = 0.1;
  if (!limit || !difference.before || !difference.after) return;
  // The margin keeps an increase of exactly the limit from failing on a rounding error.
  const auto is_above = [&](double part) {
    return difference.after->mean > difference.before->mean * (1 + part + 1e-9);
  };
  difference.exceeds = difference.resolved && difference.detectable != false && is_above(*limit);
  const bool is_vague = difference.change && difference.change->interval &&
                        difference.change->interval->high > *limit + far;
  difference.inconclusive =
      !difference.exceeds && (decisive ? is_above(*limit) || is_vague || !difference.resolved
                                       : difference.resolved && is_above(*limit + far));
}

std::vector<FunctionDifference> function_differences(Side& before, Side& after, double confidence) {
  if (before.functions.empty() || after.functions.empty()) return {};
  for (const auto& entry : before.functions) after.functions.try_emplace(entry.first);
  std::multimap<double, FunctionDifference, std::greater<>> by_change;
  for (auto& [key, second] : after.functions) {
    Values& first = before.functions[key];
    // A function that was not seen in a run cost it nothing.
    first.values.resize(before.energy.values.size());
    second.values.resize(after.energy.values.size());
    const FunctionDifference function{difference_of(first, second, confidence), key.first,
                                      key.second, second.self - first.self};
    by_change.emplace(std::abs(function.self_change) + std::abs(function.gain()), function);
  }
  std::vector<FunctionDifference> all;
  for (auto& entry : by_change) all.push_back(std::move(entry.second));
  return all;
}

void check_coverage(const Side& before, const Side& after, Diff& diff) {
  std::map<std::string, std::pair<double, double>> kinds;
  for (const auto& [kind, count] : before.devices) kinds[kind].first = count;
  for (const auto& [kind, count] : after.devices) kinds[kind].second = count;
  for (const auto& [kind, counts] : kinds) {
    if (std::abs(counts.second - counts.first) <= 0.01 * counts.first) continue;
    diff.unsound = diff.unsound || counts.second < counts.first;
    diff.like_for_like = false;
    diff.warnings.push_back(
        {"devices-differ",
         text("The old result has {:.3g} {} devices and the new one {:.3g}, where a device with "
              "gaps counts as a part. So they are not like for like.",
              counts.first, in_quotes(kind), counts.second)});
  }
  diff.unsound = diff.unsound || after.crashed;
  for (const auto& [side, name] :
       {std::pair(&before, diff.before_name), std::pair(&after, diff.after_name)}) {
    if (side->crashed) {
      diff.like_for_like = false;
      diff.warnings.push_back(
          {"failed", text("{} failed or was stopped, so it may not have done all of its work.",
                          in_quotes(name))});
    } else if (!side->complete)
      diff.warnings.push_back(
          {"incomplete", text("{} is incomplete, so its energy is too low.", in_quotes(name))});
  }
}

}  // namespace

bool has_failed(const Report& run) {
  return std::ranges::any_of(run.runs, [](const RunReport& part) {
    return !part.finished || part.exit_status.value_or(0) != 0;
  });
}

bool Diff::exceeds() const {
  return energy.exceeds || std::ranges::any_of(regions, &Difference::exceeds);
}

bool Diff::inconclusive() const {
  return !exceeds() &&
         (energy.inconclusive || std::ranges::any_of(regions, &Difference::inconclusive));
}

Diff compare(const Subject& before, const Subject& after, std::optional<double> limit,
             double confidence, const Yardstick& yardstick) {
  Runs runs;
  for (const Subject* subject : {&before, &after}) {
    for (const Report& run : subject->runs) runs.push_back(&run);
  }
  Diff diff{before.name, after.name,
            has_measurement(before.runs.front()) || has_measurement(after.runs.front()),
            yardstick.settled(runs)};
  const std::map<std::string, std::string> units = units_in(runs);
  Side old_side(before, diff, units);
  Side new_side(after, diff, units);
  const auto difference_by = [&](const Yardstick& measure) {
    const Values first = values_of(before, measure, diff.measured);
    return difference_of(first, values_of(after, measure, diff.measured), confidence);
  };
  const bool by_share = diff.yardstick.by_share.value_or(false);
  const bool is_whole = diff.yardstick.is_whole();
  diff.energy = difference_by(diff.yardstick);
  hold_to(limit, diff.energy, true);
  if (by_share && !diff.measured) allow_for_neighbors(before, after, limit, diff);
  if (by_share || !is_whole)
    diff.total = difference_of(old_side.energy, new_side.energy, confidence);
  if (const auto work = is_whole ? main_work_of(runs, by_share) : std::nullopt)
    diff.work = {*work, difference_by(*work)};
  const auto if_both = [&](const Values& first, const Values& second) {
    return first.values.empty() || second.values.empty()
               ? std::nullopt
               : std::optional(difference_of(first, second, confidence));
  };
  diff.time = if_both(old_side.time, new_side.time);
  diff.estimated = if_both(old_side.estimated, new_side.estimated);

  std::vector<std::string> paths = new_side.order;
  std::ranges::copy_if(old_side.order, std::back_inserter(paths),
                       [&](const std::string& path) { return !new_side.regions.contains(path); });
  const double least = 0.01 * spread_of(new_side.energy.values).value_or(Spread{}).mean;
  for (const std::string& path : paths) {
    const Values& first = old_side.regions[path];
    const Values& second = new_side.regions[path];
    RegionDifference region{difference_of(first, second, confidence), path, units.at(path),
                            first.calls, second.calls};
    if (is_whole && second.joules >= least) hold_to(limit, region, false);
    diff.regions.push_back(std::move(region));
  }
  diff.functions = function_differences(old_side, new_side, confidence);
  check_coverage(old_side, new_side, diff);
  if (diff.inconclusive()) {
    diff.warnings.push_back(
        {"inconclusive", diff.energy.resolved ? "The runs vary too much to tell whether the limit "
                                                "holds. Use more runs, or longer ones."
                                              : "The region is unresolved, so its change is "
                                                "unknown. Run it for longer, on a quiet machine."});
  }
  if (limit && old_side.lacks_gpu && new_side.lacks_gpu) {
    diff.energy.inconclusive = !diff.energy.exceeds;
    diff.warnings.push_back({"inconclusive",
                             "Neither result has the energy of the GPU that is there. See "
                             "`joulemark doctor`, or record with --devices cpu,ram."});
  }
  if (!diff.measured) {
    diff.warnings.push_back({"cpu-estimated",
                             "Nothing was measured, so this compares estimates, which follow only "
                             "time and CPU utilization."});
  }
  return diff;
}

}  // namespace joulemark::detail::inline compare_folder
