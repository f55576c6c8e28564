#include "regions/attribution.h"

#include <set>

#include "analysis/segments.h"
#include "base/text.h"
#include "regions/device_fit.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// One path's sums for one device, across runs.
struct DevicePart {
  Joules joules;
  Uncertainty error;
  Seconds covered{};
  Seconds open{};  ///< On the device's own host.
};

struct DeviceSensor {
  Nanos period{};
  Nanos averaging{};
  bool stated = false;
};

struct PathSums {
  std::map<std::size_t, DevicePart> devices;  ///< By index into Report::devices.
  Joules self;
  std::vector<CallEnergy> calls;
};

class Attribution {
 public:
  Attribution(Analysis& analysis, const AttributionOptions& options)
      : analysis_(analysis),
        report_(analysis.report),
        options_(options),
        sensors_(report_.devices.size()) {}

  /// `runs` are indices of plans that share a clock.
  void add_host(const std::vector<std::size_t>& runs) {
    Marks marks = marks_of(analysis_, runs);
    for (const Warning& warning : marks.warnings) warn(warning);
    if (marks.spans.empty()) return;

    std::vector<Nanos> open_before;
    for (const RegionTree::Node& node : tree_.nodes) open_before.push_back(node.open);
    CallReservoir calls(options_.every_call);
    const Timeline timeline(std::move(marks), tree_,
                            [&](const Span& span, PathId path) { calls.offer(span, path); });
    calls.close();
    sums_.resize(tree_.nodes.size());
    open_before.resize(tree_.nodes.size());
    std::set<std::size_t> devices;
    for (const std::size_t run : runs) fit_run(analysis_.placements[run], timeline, calls, devices);
    calls.for_each_whole(
        [&](PathId path, const CallEnergy& call) { sums_[path].calls.push_back(call); });
    for (PathId path = 1; path < tree_.nodes.size(); ++path) {
      const Nanos open = tree_.nodes[path].open - open_before[path];
      if (open == 0ns && tree_.nodes[path].open > 0ns) continue;
      for (const std::size_t device : devices) sums_[path].devices[device].open += open;
    }
  }

  void finish() {
    std::vector<std::vector<PathId>> children(tree_.nodes.size());
    for (PathId path = 1; path < tree_.nodes.size(); ++path)
      children[tree_.nodes[path].parent].push_back(path);
    add_subtree(children, 0, "");
    if (report_.joules) {
      Joules marked;
      for (const RegionReport& region : report_.regions)
        marked += region.self_joules.value_or(Joules{});
      const Joules rest = *report_.joules - marked;
      report_.unmarked_joules = rest > marked * 1e-12 ? rest : Joules{};  // Not a rounding error.
    }
    for (const Warning& warning : doubts_.warnings()) warn(warning);
    if (unfinished_) {
      warn({"region-open",
            text("{} was still open when the run ended, and counts up to there. Its code "
                 "was killed, lacks an end mark, or outlasted the recording.",
                 unfinished_.str())});
    }
    if (tree_.overflowed) {
      warn({"regions-merged", text("Regions past {} paths were merged, and those more than {} deep "
                                   "were moved up. Give repeated code one name.",
                                   RegionTree::most_paths, RegionTree::deepest)});
    }
  }

  void warn(const Warning& warning) {
    if (warning.code == "marks-lost") report_.complete = false;
    if (std::ranges::count(report_.warnings, warning) == 0) report_.warnings.push_back(warning);
  }

 private:
  void fit_run(const RunPlacement& placement, const Timeline& timeline, CallReservoir& calls,
               std::set<std::size_t>& devices) {
    std::vector<std::optional<DeviceFit>> fits(placement.devices.size());
    for (std::size_t device = 0; device < fits.size(); ++device) {
      const Contribution& contribution = placement.devices[device];
      devices.insert(contribution.index);
      if (!contribution.basis) continue;
      SensorTraits traits = SensorTraits::of(placement.run->header(), device, contribution.detail);
      if (options_.sensor_window && !traits.cumulative)
        traits.averagings = {{*options_.sensor_window}};
      const DeviceReport& report = report_.devices[contribution.index];
      std::optional<CallReservoir::Pass> pass;
      if (report.in_total)
        pass.emplace(calls, contribution.from, report.method == Method::estimate);
      fits[device].emplace(timeline, traits, contribution.from, placement.end, std::move(pass));
    }
    visit_segments(
        placement,
        [&](std::size_t device, const Segment& segment, const Status& /*status*/) {
          if (auto& fit = fits[device]) fit->add(segment);
        },
        Purpose::fit);
    for (std::size_t device = 0; device < fits.size(); ++device) {
      if (auto& fit = fits[device])
        book(placement.devices[device], *fit, placement.run->header().devices[device]);
    }
  }

  void book(const Contribution& contribution, DeviceFit& fit, const DeviceInfo& info) {
    DeviceReport& device = report_.devices[contribution.index];
    for (const auto& [path, energy] : fit.finish(contribution.joules)) {
      DevicePart& part = sums_[path].devices[contribution.index];
      part.joules += energy.joules;
      // Where the detail is from other readings than the total, the fit has seen the difference.
      const double doubt = contribution.basis == contribution.detail ? contribution.doubt : 0;
      part.error += energy.error.with({.bias = doubt * energy.joules.value});
      part.covered += energy.covered;
      if (device.in_total) sums_[path].self += energy.self;
    }
    sensors_[contribution.index] = {fit.period(), fit.averaging().value_or(0ns),
                                    info.stated.has_value()};
    if (fit.froze()) {
      warn({"readings-frozen",
            text("The power reading of {} stood still for a while. Regions in that time have "
                 "wider errors, and the total takes the reading as it is.",
                 device.id)});
    }
    if (const auto averaging = fit.averaging()) device.sensor_window = *averaging;
  }

  void add_subtree(const std::vector<std::vector<PathId>>& children, PathId parent,
                   const std::string& prefix) {
    for (const PathId path : children[parent]) {
      const std::string name = prefix + tree_.nodes[path].name.name;
      report_.regions.push_back(describe(path, name));
      analysis_.calls.push_back(std::move(sums_[path].calls));
      add_subtree(children, path, name + "/");
    }
  }

  RegionReport describe(PathId path, const std::string& full_name) {
    const RegionTree::Node& node = tree_.nodes[path];
    RegionReport region;
    region.name = node.name.name;
    region.phase = node.name.phase;
    region.module_type = node.name.module_type;
    region.path = full_name;
    region.depth = node.depth - 1;
    region.count = node.count;
    region.seconds = node.open;
    region.work = node.work;
    Resolution resolution;
    bool stated = false;
    for (const auto& [index, part] : sums_[path].devices) {
      const DeviceReport& device = report_.devices[index];
      const bool seen = device.joules && (part.covered > 0s || part.open == 0s);
      const auto joules = region.devices[device.id] =
          seen ? std::optional(part.joules) : std::nullopt;
      if (!device.in_total) continue;
      const DeviceSensor& sensor = sensors_[index];
      stated = stated || sensor.stated;
      if (seen) add_part(region, part.joules, device.method == Method::estimate);
      resolution.add(
          {joules, part.error, part.open, part.covered, sensor.period, sensor.averaging});
    }
    if (region.joules) {
      region.self_joules = sums_[path].self;
      if (!stated) region.error_joules = resolution.error();
    }
    resolution.unfinished = node.unfinished;
    if (node.unfinished) unfinished_.add(full_name);
    doubts_.add(full_name, resolution);
    region.resolved = resolution.verdict() == Resolution::Verdict::resolved;
    return region;
  }

  Analysis& analysis_;
  Report& report_;
  const AttributionOptions& options_;
  RegionTree tree_;
  std::vector<PathSums> sums_;
  std::vector<DeviceSensor> sensors_;
  ResolutionWarnings doubts_;
  NameList unfinished_;
};

}  // namespace

void attribute(Analysis& analysis, const AttributionOptions& options) {
  Attribution attribution(analysis, options);
  try {
    for (const auto& runs : by_clock(analysis)) attribution.add_host(runs);
    attribution.finish();
  } catch (const Error& error) {
    // The totals stand without the regions.
    attribution.warn({"marks-lost", text("Regions are left out: {}", error.what())});
  }
}

}  // namespace joulemark::detail::inline regions_folder
