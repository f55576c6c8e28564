#include "pipeline_tuning/probes.h"

#include <numeric>

#include "base/errors.h"
#include "base/quantile.h"
#include "base/text.h"

namespace joulemark::detail::inline pipeline_tuning_folder {
namespace {

Nanos total_time(const ClockProbe::Part& part) {
  return std::accumulate(part.times.begin(), part.times.end(), 0ns);
}

/// Each part's power beyond waiting, over all clocks.
std::map<int, Watts> part_weights(const std::vector<ClockProbe>& probes, Watts blocking) {
  std::map<int, std::pair<Joules, Nanos>> sums;
  for (const ClockProbe& probe : probes) {
    for (const auto& [part, seen] : probe.parts) {
      sums[part].first += seen.joules;
      sums[part].second += total_time(seen);
    }
  }
  std::map<int, Watts> weights;
  for (const auto& [part, sum] : sums)
    weights[part] = std::max(sum.first / sum.second - blocking, Watts{1});
  return weights;
}

std::vector<ClockPoint> median_points(const std::vector<RankProfile>& ranks, int part) {
  std::vector<const std::vector<ClockPoint>*> having;
  for (const RankProfile& rank : ranks) {
    if (rank.contains(part)) having.push_back(&rank.at(part));
  }
  std::vector<ClockPoint> points = *having.front();
  Nanos least = 1ns;
  for (std::size_t index = 0; index < points.size(); ++index) {
    std::vector<Nanos> times;
    std::vector<Joules> energies;
    for (const auto* profiled : having) {
      times.push_back(profiled->at(index).time);
      energies.push_back(profiled->at(index).joules);
    }
    least = points[index].time = std::max(median(times), least);
    points[index].joules = median(energies);
  }
  return points;
}

/// Time is about linear in the clock's period.
ClockPoint point_between(const std::vector<ClockPoint>& points, int megahertz) {
  const auto low =
      std::ranges::lower_bound(points, megahertz, std::greater(), &ClockPoint::megahertz);
  if (low->megahertz == megahertz) return *low;
  const ClockPoint& high = *std::prev(low);
  const double way =
      (1.0 / megahertz - 1.0 / high.megahertz) / (1.0 / low->megahertz - 1.0 / high.megahertz);
  return {megahertz, high.time + nanos(Seconds(low->time - high.time) * way),
          high.joules + (low->joules - high.joules) * way};
}

}  // namespace

std::vector<int> clocks_to_plan(std::vector<int> clocks) {
  std::erase_if(clocks,
                [highest = clocks.front()](int megahertz) { return 2 * megahertz < highest; });
  return clocks;
}

std::vector<int> clocks_to_probe(const std::vector<int>& clocks, int count) {
  const std::size_t steps = std::min<std::size_t>(count, clocks.size()) - 1;
  std::vector<int> probed;
  for (std::size_t step = 0; step <= steps; ++step)
    probed.push_back(clocks[step * (clocks.size() - 1) / steps]);
  return probed;
}

RankProfile rank_profile(const std::vector<ClockProbe>& probes, Watts blocking) {
  const std::map<int, Watts> weights = part_weights(probes, blocking);
  RankProfile profile;
  for (const ClockProbe& probe : probes) {
    Joules expected;
    for (const auto& [part, seen] : probe.parts) expected += weights.at(part) * total_time(seen);
    const double level = (probe.joules - blocking * probe.time) / expected;
    if (level <= 0 && &probe == &probes.front())
      throw Error(text("a GPU draws no more in its operations than the {:.0f} W of waiting",
                       blocking.value),
                  "Check that each rank names the GPU that it works on");
    for (const auto& [part, seen] : probe.parts) {
      const Nanos time = median(seen.times);
      profile[part].push_back({probe.megahertz, time, weights.at(part) * time * level});
    }
  }
  return profile;
}

PipelineProfile job_profile(const std::vector<RankProfile>& ranks, int stages,
                            const std::vector<int>& clocks, Watts blocking) {
  PipelineProfile profile(stages);
  for (int part = 0; part < 2 * stages; ++part) {
    const std::vector<ClockPoint> probed = median_points(ranks, part);
    for (const int megahertz : clocks) {
      ClockPoint& point =
          profile[part / 2].at(part % 2).emplace_back(point_between(probed, megahertz));
      point.joules += blocking * point.time;
    }
  }
  return profile;
}

PipelineProfile scaled(PipelineProfile profile, const std::vector<double>& scales) {
  for (std::size_t part = 0; part < scales.size(); ++part) {
    for (ClockPoint& point : profile[part / 2].at(part % 2))
      point = {point.megahertz, std::max(nanos(Seconds(point.time) * scales[part]), 1ns),
               point.joules * scales[part]};
  }
  return profile;
}

}  // namespace joulemark::detail::inline pipeline_tuning_folder
