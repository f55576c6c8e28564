#include "regions/attribution.h"

#include <set>

#include "analysis/segments.h"
#include "base/text.h"
#include "joulemark/error.h"
#include "regions/device_fit.h"
#include "regions/device_lists.h"

namespace joulemark::detail::inline regions_folder {
namespace {

class Attribution {
 public:
  Attribution(const Analysis& analysis, const AttributionOptions& options, Slice* slice,
              RegionSums& sums)
      : analysis_(analysis),
        options_(options),
        slice_(slice),
        sums_(sums),
        calls_(options.every_call) {}

  void add(const std::vector<std::size_t>& runs, Marks marks) {
    const DeviceLists lists(analysis_, runs, marks.device_lists);
    for (const Warning& warning : lists.warnings) sums_.warn(warning);
    Timeline::Options wanted;
    if (const RunPlacement& only = analysis_.placements[runs.front()];
        slice_ != nullptr && !only.devices.empty())
      wanted.timed = {only.devices.front().from, only.end};
    const Timeline& whole = count_calls(marks, wanted);
    for (const auto& [index, counted] : lists.counted) {
      wanted.counted = counted;
      timelines_.try_emplace(counted, marks, sums_.tree, wanted);
    }
    marks = {};

    for (const std::size_t run : runs) fit_run(analysis_.placements[run], lists);
    std::vector<std::vector<CallEnergy>> samples(sums_.paths.size());
    calls_.for_each_whole(
        [&](PathId path, const CallEnergy& call) { samples[path].push_back(call); });
    for (PathId path = 1; path < sums_.paths.size(); ++path) {
      if (!whole.presence(path).called) continue;
      RegionSums::PathSums& sum = sums_.paths[path];
      if (options_.every_call) {
        sum.calls.insert(sum.calls.end(), samples[path].begin(), samples[path].end());
      } else {
        sums_.add_sample(path, std::move(samples[path]), counts_[path]);
      }
      sum.count += counts_[path];
      sum.open += whole.presence(path).open;
      for (const auto& [index, counted] : lists.counted) {
        const Timeline::Presence presence = timelines_.at(counted).presence(path);
        RegionSums::DevicePart& part = sum.devices[index];
        part.open += presence.open;
        part.called = part.called || presence.called;
        part.named = part.named || (presence.named_devices && lists.are_ids);
      }
    }
  }

 private:
  /// Returns the timeline of all spans.
  const Timeline& count_calls(Marks& marks, Timeline::Options wanted) {
    wanted.visit = [&](const Span& span, PathId path) {
      sums_.paths.resize(sums_.tree.nodes.size());
      counts_.resize(sums_.paths.size());
      RegionSums::PathSums& sum = sums_.paths[path];
      sum.all_devices = sum.all_devices || span.devices == 0;
      // One that an earlier slice has counted does not show that its calls come in pieces.
      if (slice_ == nullptr || !span.resumed || span.start >= slice_->counted_until)
        calls_.offer(span, path);
      if (span.unfinished && slice_ != nullptr && !slice_->last) return;
      if (!span.resumed) ++counts_[path];
      sum.unfinished = sum.unfinished || span.unfinished;
      for (std::uint32_t next = span.work; next != 0; next = marks.work[next - 1].next)
        sum.work[marks.names[marks.work[next - 1].unit].name] += marks.work[next - 1].amount;
    };
    const std::vector<bool> all(marks.device_lists.size(), true);
    const Timeline& timeline = timelines_.try_emplace(all, marks, sums_.tree, wanted).first->second;
    calls_.close();
    return timeline;
  }

  std::shared_ptr<Calibrator> calibrator_for(const RunPlacement& placement, std::size_t device) {
    const Basis detail = placement.devices[device].detail;
    const SensorTraits traits =
        SensorTraits::of(placement.run->header(), device, detail, options_.sensor_window);
    if (slice_ == nullptr) return std::make_shared<Calibrator>(traits);
    auto& known = slice_->calibrators[{device, detail}];
    return known = std::make_shared<Calibrator>(known ? *known : Calibrator(traits));
  }

  void fit_run(const RunPlacement& placement, const DeviceLists& lists) {
    std::vector<std::shared_ptr<Calibrator>> calibrators;
    std::vector<std::optional<DeviceFit>> fits(placement.devices.size());
    for (std::size_t device = 0; device < fits.size(); ++device) {
      const Contribution& contribution = placement.devices[device];
      if (!contribution.basis) continue;
      const DeviceReport& report = analysis_.report.devices[contribution.index];
      const std::vector<bool>& counted = lists.counted.at(contribution.index);
      std::optional<CallReservoir::Pass> pass;
      if (report.in_total)
        pass.emplace(calls_, contribution.from, report.method == Method::estimate, counted);
      fits[device].emplace(timelines_.at(counted),
                           *calibrators.emplace_back(calibrator_for(placement, device)),
                           contribution.from, placement.end, std::move(pass));
    }
    const Extent marked = slice_ != nullptr ? slice_->marked : Slice().marked;
    visit_segments(
        placement,
        [&](std::size_t device, const Segment& segment, const Status& /*status*/) {
          auto& fit = fits[device];
          if (fit && segment.end > marked.begin && segment.start < marked.end) fit->add(segment);
          if (options_.progress) options_.progress(segment.start);
        },
        Purpose::fit);
    for (std::size_t device = 0; device < fits.size(); ++device) {
      if (auto& fit = fits[device])
        book(placement.devices[device], *fit, placement.run->header().devices[device]);
    }
  }

  void book(const Contribution& contribution, DeviceFit& fit, const DeviceInfo& info) {
    for (const auto& [path, energy] : fit.finish(contribution.joules)) {
      RegionSums::DevicePart& part = sums_.paths[path].devices[contribution.index];
      part.joules += energy.joules;
      part.self += energy.self;
      // Where the detail is from other readings than the total, the fit has seen the difference.
      const double doubt = contribution.basis == contribution.detail ? contribution.doubt : 0;
      part.error += energy.error.with({.bias = doubt * energy.joules.value});
      part.covered += energy.covered;
    }
    RegionSums::Device& device = sums_.devices[contribution.index];
    device = {device.joules, fit.period(), fit.averaging(), info.stated.has_value()};
    if (fit.froze()) {
      sums_.warn({"readings-frozen",
                  text("The power reading of {} stood still for a while. Regions in that time have "
                       "wider errors, and the total takes the reading as it is.",
                       analysis_.report.devices[contribution.index].id)});
    }
  }

  const Analysis& analysis_;
  const AttributionOptions& options_;
  Slice* slice_;
  RegionSums& sums_;
  CallReservoir calls_;
  std::vector<std::uint64_t> counts_;
  /// By the lists of devices that count in them. Unless some spans name devices, there is one.
  std::map<std::vector<bool>, Timeline> timelines_;
};

}  // namespace

void sum_regions(const Analysis& analysis, const std::vector<std::size_t>& runs, Marks marks,
                 const AttributionOptions& options, Slice* slice, RegionSums& sums) {
  for (const Warning& warning : marks.warnings) sums.warn(warning);
  if (!marks.spans.empty()) Attribution(analysis, options, slice, sums).add(runs, std::move(marks));
}

void attribute(Analysis& analysis, const AttributionOptions& options) {
  RegionSums sums;
  try {
    for (const auto& runs : by_clock(analysis)) {
      Marks marks = marks_of(analysis, runs);
      for (ServedRequest& request : std::exchange(marks.requests, {}))
        analysis.requests.emplace_back(std::move(request))
            .move_by(analysis.placements[runs.front()].offset);
      sum_regions(analysis, runs, std::move(marks), options, nullptr, sums);
    }
  } catch (const Error& error) {
    sums = {};  // The totals stand without the regions.
    sums.warn({"marks-lost", text("Regions are left out: {}", error.what())});
  }
  std::move(sums).describe(analysis);
}

}  // namespace joulemark::detail::inline regions_folder
