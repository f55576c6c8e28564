#include "functions/stack_fit.h"

#include <algorithm>

#include "analysis/segments.h"
#include "functions/mixing.h"
#include "functions/sharpening.h"
#include "regions/calibration.h"
#include "regions/device_fit.h"

namespace joulemark::detail::inline functions_folder {
namespace {

constexpr double most_groups = 64;

std::vector<StackId> groups_of(const Claims& claims, const std::vector<StackId>& callers) {
  std::vector<double> ungrouped(callers.size());
  double all = 0;
  for (const std::vector<Claim>& of_thread : claims) {
    for (const Claim& claim : of_thread) {
      const double time = claim.weight < least_weight ? 0 : seconds(claim.end - claim.start);
      ungrouped[claim.stack] += time;
      all += time;
    }
  }
  std::vector<StackId> groups(callers.size());
  for (auto stack = static_cast<StackId>(groups.size() - 1); stack > 0; --stack) {
    if (ungrouped[stack] > all / most_groups || callers[stack] == stack) {
      groups[stack] = stack;
    } else {
      ungrouped[callers[stack]] += ungrouped[stack];
    }
  }
  for (StackId stack = 1; stack < groups.size(); ++stack) {
    if (groups[stack] == 0) groups[stack] = groups[callers[stack]];
  }
  return groups;
}

/// A region for each group, whose name is its number.
Marks marks_for(const Claims& claims, const std::vector<StackId>& groups) {
  Marks marks;
  std::unordered_map<StackId, std::uint32_t> names;
  for (std::uint32_t thread = 0; thread < claims.size(); ++thread) {
    const std::uint32_t track = marks.track_id(0, thread, 0);
    for (const Claim& claim : claims[thread]) {
      if (claim.weight < least_weight) continue;
      const auto [name, added] = names.try_emplace(groups[claim.stack]);
      if (added) name->second = marks.name_id({std::to_string(name->first)});
      Span* last = marks.spans.empty() ? nullptr : &marks.spans.back();
      if (last != nullptr && last->track == track && last->name == name->second &&
          last->end == claim.start) {
        last->end = claim.end;
      } else {
        marks.spans.push_back({claim.start, claim.end, name->second, track});
      }
    }
  }
  return marks;
}

/// Joins readings that come faster than the sensor has news.
std::vector<Extent> as_updates(const std::vector<Extent>& readings, Nanos length) {
  std::vector<Extent> updates;
  for (const Extent& reading : readings) {
    if (updates.empty() || updates.back().end != reading.begin ||
        4 * (reading.begin - updates.back().begin) > 3 * length)
      updates.push_back(reading);
    updates.back().end = reading.end;
  }
  return updates;
}

/// Time, cut wherever a claim begins or ends.
class Moments {
 public:
  Moments(const Claims& claims, Nanos from, Nanos to) : edges_{from, to} {
    for (const std::vector<Claim>& of_thread : claims) {
      for (const Claim& claim : of_thread) {
        if (edges_.back() != claim.start) edges_.push_back(claim.start);
        edges_.push_back(claim.end);
      }
    }
    std::ranges::sort(edges_);
    edges_.erase(std::ranges::unique(edges_).begin(), edges_.end());
    joules_.resize(edges_.size());
  }

  void book(Nanos from, Nanos to, const std::function<Joules(Nanos, Nanos)>& joules) {
    for (std::size_t moment = index_of(from); moment + 1 < edges_.size() && edges_[moment] < to;
         ++moment) {
      const double part =
          joules(std::max(edges_[moment], from), std::min(edges_[moment + 1], to)).value;
      joules_[moment] += part;
      booked_ += part;
    }
  }

  /// Adds each claim's joules to its stack's, given what all moments together have.
  void settle(const Claims& claims, Joules measured, std::vector<double>& by_stack) const {
    std::vector<double> changes(edges_.size());
    for_each(claims, [&](const Claim& claim, std::size_t first, std::size_t last) {
      changes[first] += claim.weight;
      changes[last] -= claim.weight;
    });
    std::vector<double> per_weight{0};  // Summed over the moments before.
    double weight = 0;
    for (std::size_t moment = 0; moment < edges_.size(); ++moment) {
      weight += changes[moment];
      per_weight.push_back(per_weight.back() + joules_[moment] / std::max(weight, full_weight));
    }
    const double scale = booked_ > 0 ? measured.value / booked_ : 0;
    for_each(claims, [&](const Claim& claim, std::size_t first, std::size_t last) {
      by_stack[claim.stack] += scale * claim.weight * (per_weight[last] - per_weight[first]);
    });
  }

 private:
  [[nodiscard]] std::size_t index_of(Nanos time) const {
    return std::ranges::upper_bound(edges_, time) - edges_.begin() - 1;
  }

  template <class Visit>
  void for_each(const Claims& claims, Visit visit) const {
    for (const std::vector<Claim>& of_thread : claims) {
      for (const Claim& claim : of_thread) visit(claim, index_of(claim.start), index_of(claim.end));
    }
  }

  std::vector<Nanos> edges_;
  std::vector<double> joules_;  ///< From each edge to the next.
  double booked_ = 0;
};

}  // namespace

StackFit::StackFit(const RunPlacement& placement, std::size_t device, Claims claims,
                   const std::vector<StackId>& callers, std::optional<Nanos> sensor_window)
    : joules(callers.size()),
      claimed_seconds(callers.size()),
      group(groups_of(claims, callers)),
      relative_error(callers.size()) {
  const Contribution& contribution = placement.devices[device];
  sharpen(claims, group);
  for (const std::vector<Claim>& of_thread : claims) {
    for (const Claim& claim : of_thread)
      claimed_seconds[claim.stack] += seconds(claim.end - claim.start);
  }
  Marks marks = marks_for(claims, group);
  RegionTree regions;
  const Timeline timeline(marks, regions, {});
  Calibrator calibrator(
      SensorTraits::of(placement.run->header(), device, contribution.detail, sensor_window));
  DeviceFit fit(timeline, calibrator, contribution.from, placement.end, std::nullopt);
  Moments moments(claims, contribution.from, placement.end);
  fit.observer = [&](Nanos from, Nanos to, const auto& between) {
    moments.book(from, to, between);
  };
  std::vector<Extent> readings;
  visit_segments(
      placement,
      [&](std::size_t of, const Segment& segment, const Status& /*status*/) {
        if (of != device) return;
        fit.add(segment);
        readings.push_back({segment.start, segment.end});
      },
      Purpose::fit);
  for (const auto& [path, energy] : fit.finish(contribution.joules)) {
    if (path == 0 || energy.joules <= Joules{}) continue;
    relative_error[std::stoul(regions.nodes[path].name.name)] =
        std::hypot(energy.error.total() / energy.joules, contribution.doubt);
  }
  mixing = mixing_of(claims, group,
                     as_updates(readings, std::max(fit.period(), fit.averaging().value_or(0ns))));
  moments.settle(claims, contribution.joules, joules);
}

}  // namespace joulemark::detail::inline functions_folder
