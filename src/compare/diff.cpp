#include "compare/diff.h"

#include <cmath>

#include "analysis/analysis.h"
#include "base/text.h"

namespace joulemark::detail::inline compare_folder {
namespace {

/// A figure's values in the runs of one side.
struct Values {
  std::vector<double> values;
  double error = 0;  ///< The sensor fit's, in one run.
  double calls = 0;
  double self = 0;  ///< A function's own joules, as a mean.
  bool resolved = true;
};

struct Side {
  Side(const Subject& subject, bool measured) {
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
      add_regions(run, measured, runs);
      add_functions(run, measured, runs);
      add_devices(run, measured, runs);
      crashed = crashed || subject.stopped || has_failed(run);
      complete = complete && run.complete;
    }
    // A region that some runs never entered cost them nothing.
    for (auto& entry : regions) {
      std::vector<double>& values = entry.second.values;
      if (!values.empty()) values.resize(std::max(values.size(), subject.runs.size()));
    }
  }

  void add_regions(const Report& run, bool measured, double runs) {
    for (const RegionReport& region : run.regions) {
      const auto [entry, added] = regions.try_emplace(region.path);
      if (added) order.push_back(region.path);
      Values& gathered = entry->second;
      if (const auto joules = measured ? region.measured_joules : region.estimated_joules)
        gathered.values.push_back(joules->value);
      gathered.error = region.error_joules.value_or(Joules{}).value;
      gathered.calls += static_cast<double>(region.count) / runs;
      // An estimate is never resolved, but it is compared only with its like.
      const bool sure = mostly_estimated(region) &&
                        region.error_joules <= region.joules.value_or(Joules{}) * 0.05;
      gathered.resolved = gathered.resolved && (region.resolved || sure);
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

void hold_to(std::optional<double> limit, Difference& difference) {
  if (!limit || !difference.before || !difference.after) return;
  // The margin keeps an increase of exactly the limit from failing on a rounding error.
  difference.exceeds = difference.resolved && difference.detectable != false &&
                       difference.after->mean > difference.before->mean * (1 + *limit + 1e-9);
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
        {"devices-differ", text("Counting gaps, the old result covers {:.3g} of the kind {} and "
                                "the new one {:.3g}, so they are not like for like.",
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

Diff compare(const Subject& before, const Subject& after, std::optional<double> limit,
             double confidence) {
  Diff diff{before.name, after.name,
            has_measurement(before.runs.front()) || has_measurement(after.runs.front())};
  Side old_side(before, diff.measured);
  Side new_side(after, diff.measured);
  diff.energy = difference_of(old_side.energy, new_side.energy, confidence);
  hold_to(limit, diff.energy);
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
  const double least = 0.01 * diff.energy.after.value_or(Spread{}).mean;
  for (const std::string& path : paths) {
    const Values& first = old_side.regions[path];
    const Values& second = new_side.regions[path];
    RegionDifference region{difference_of(first, second, confidence), path, first.calls,
                            second.calls};
    if (region.after && region.after->mean >= least) hold_to(limit, region);
    diff.regions.push_back(std::move(region));
  }
  diff.functions = function_differences(old_side, new_side, confidence);
  check_coverage(old_side, new_side, diff);
  if (limit && diff.energy.detectable == false && diff.energy.change &&
      diff.energy.change->value > *limit) {
    diff.warnings.push_back({"inconclusive",
                             "The mean rose by more than the limit, but the runs vary too much to "
                             "be sure of it. Use more runs."});
  }
  if (!diff.measured) {
    diff.warnings.push_back({"cpu-estimated",
                             "Nothing was measured, so this compares estimates, which follow only "
                             "time and CPU utilization."});
  }
  return diff;
}

}  // namespace joulemark::detail::inline compare_folder
