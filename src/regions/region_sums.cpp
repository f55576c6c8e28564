#include "regions/region_sums.h"

#include <algorithm>

#include "base/text.h"
#include "regions/call_reservoir.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline regions_folder {
namespace {

class Description {
 public:
  Description(RegionSums& sums, Analysis& analysis)
      : sums_(sums),
        analysis_(analysis),
        report_(analysis.report),
        children_(sums.tree.nodes.size()),
        lacks_gpus_(std::ranges::count(report_.warnings, "gpu-unavailable", &Warning::code) > 0) {
    for (PathId path = 1; path < children_.size(); ++path)
      children_[sums.tree.nodes[path].parent].push_back(path);
  }

  void add_subtree(PathId parent, const std::string& prefix) {
    for (const PathId path : children_[parent]) {
      const std::string name = prefix + sums_.tree.nodes[path].name.name;
      report_.regions.push_back(region_of(path, name));
      analysis_.calls.push_back(std::move(sums_.paths[path].calls));
      add_subtree(path, name + "/");
    }
  }

  ResolutionWarnings doubts;
  NameList unfinished;

 private:
  RegionReport region_of(PathId path, const std::string& full_name) {
    const RegionTree::Node& node = sums_.tree.nodes[path];
    const RegionSums::PathSums& sums = sums_.paths[path];
    RegionReport region;
    region.name = node.name.name;
    region.phase = node.name.phase;
    region.module_type = node.name.module_type;
    region.path = full_name;
    region.depth = node.depth - 1;
    region.count = sums.count;
    region.seconds = sums.open;
    region.work = sums.work;

    Resolution resolution;
    bool stated = false;
    Joules self;
    for (const auto& [index, part] : sums.devices) {
      if (!part.called) continue;
      const DeviceReport& device = report_.devices[index];
      const bool seen = device.joules && (part.covered > 0s || part.open == 0s);
      const auto joules = region.devices[device.id] =
          seen ? std::optional(part.joules) : std::nullopt;
      if (device.in_total) self += part.self;
      if (!device.in_total && !(device.left_out() && part.named)) continue;
      const RegionSums::Device& sensor = sums_.devices[index];
      const bool estimated = device.method == Method::estimate;
      stated = stated || sensor.stated;
      if (seen) add_part(region, part.joules, estimated);
      resolution.add({joules, part.error, part.open, part.covered, sensor.period,
                      sensor.averaging.value_or(0ns), estimated});
    }
    if (region.joules) {
      region.self_joules = self;
      if (!stated) region.error_joules = resolution.error();
    }
    resolution.unfinished = sums.unfinished;
    resolution.lacks_gpus = lacks_gpus_ && sums.all_devices;
    if (sums.unfinished) unfinished.add(full_name);
    doubts.add(full_name, resolution);
    region.resolved = resolution.verdict() == Resolution::Verdict::resolved;
    return region;
  }

  RegionSums& sums_;
  Analysis& analysis_;
  Report& report_;
  std::vector<std::vector<PathId>> children_;
  bool lacks_gpus_;
};

}  // namespace

void RegionSums::add_sample(PathId path, std::vector<CallEnergy> calls, std::uint64_t count) {
  std::vector<CallEnergy>& sample = paths[path].calls;
  const std::size_t room = std::clamp<std::size_t>(2 * CallReservoir::most_in_all / paths.size(), 1,
                                                   CallReservoir::most_per_path);
  if (!sample.empty() && !calls.empty() && sample.size() + calls.size() > room) {
    // Each of the two keeps a part of the room that goes with the calls that it stands for.
    const double part = static_cast<double>(count) /
                        static_cast<double>(std::max<std::uint64_t>(count + paths[path].count, 1));
    const auto keep = [&](std::vector<CallEnergy>& some, std::size_t most) {
      for (; some.size() > most; some.pop_back()) some[random() % some.size()] = some.back();
    };
    keep(calls, static_cast<std::size_t>(static_cast<double>(room) * part +
                                         static_cast<double>(random() % 1000) / 1000));
    keep(sample, room - std::min(room, calls.size()));
  }
  sample.insert(sample.end(), calls.begin(), calls.end());
  std::ranges::stable_sort(sample, {}, &CallEnergy::start);
}

void RegionSums::add_run(const RegionSums& run, const std::vector<Contribution>& own,
                         const std::vector<Contribution>& whole) {
  // The run's total may have been revised since its earlier parts were summed.
  std::map<std::size_t, std::pair<std::size_t, double>> places;
  for (std::size_t device = 0; device < own.size(); ++device) {
    const auto found = run.devices.find(own[device].index);
    const bool known = found != run.devices.end() && found->second.joules > Joules{};
    places[own[device].index] = {whole[device].index,
                                 known ? whole[device].joules / found->second.joules : 1};
    if (known) devices[whole[device].index] = found->second;
  }
  std::vector<PathId> ids{0};
  for (PathId path = 1; path < run.paths.size(); ++path) {
    const PathSums& given = run.paths[path];
    ids.push_back(tree.child(ids[run.tree.nodes[path].parent], run.tree.nodes[path].name));
    paths.resize(tree.nodes.size());
    add_sample(ids.back(), given.calls, given.count);
    PathSums& sum = paths[ids.back()];
    sum.count += given.count;
    sum.open += given.open;
    sum.unfinished = sum.unfinished || given.unfinished;
    sum.all_devices = sum.all_devices || given.all_devices;
    for (const auto& [unit, amount] : given.work) sum.work[unit] += amount;
    for (const auto& [index, added] : given.devices) {
      const auto [place, scale] = places.at(index);
      DevicePart& part = sum.devices[place];
      part.joules += added.joules * scale;
      part.self += added.self * scale;
      part.error += added.error.with({.bias = added.joules.value * (scale - 1)});
      part.covered += added.covered;
      part.open += added.open;
      part.called = part.called || added.called;
      part.named = part.named || added.named;
    }
  }
  tree.overflowed = tree.overflowed || run.tree.overflowed;
  for (const Warning& warning : run.warnings) warn(warning);
}

void RegionSums::warn(const Warning& warning) {
  constexpr std::ptrdiff_t most_alike = 20;
  if (std::ranges::count(warnings, warning) == 0 &&
      std::ranges::count(warnings, warning.code, &Warning::code) < most_alike)
    warnings.push_back(warning);
}

void RegionSums::describe(Analysis& analysis) && {
  Report& report = analysis.report;
  paths.resize(tree.nodes.size());
  Description description(*this, analysis);
  description.add_subtree(0, "");
  for (const auto& [index, device] : devices) {
    if (device.averaging) report.devices[index].sensor_window = *device.averaging;
  }
  if (report.joules) {
    Joules marked;
    for (const RegionReport& region : report.regions)
      marked += region.self_joules.value_or(Joules{});
    const Joules rest = *report.joules - marked;
    report.unmarked_joules = rest > marked * 1e-12 ? rest : Joules{};  // Not a rounding error.
  }

  for (const Warning& warning : description.doubts.warnings()) warn(warning);
  if (description.unfinished) {
    warn({"region-open",
          text("{} was still open when the run ended, and counts up to there. Its code "
               "was killed, lacks an end mark, or outlasted the recording.",
               description.unfinished.str())});
  }
  if (tree.overflowed) {
    warn({"regions-merged", text("Regions past {} paths were merged, and those more than {} deep "
                                 "were moved up. Give repeated code one name.",
                                 RegionTree::most_paths, RegionTree::deepest)});
  }
  for (const Warning& warning : warnings) {
    if (warning.code == "marks-lost") report.complete = false;
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
}

}  // namespace joulemark::detail::inline regions_folder
