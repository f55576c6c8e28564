#include "report/flame.h"

#include <algorithm>

#include "analysis/analysis.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// From the frames' own joules.
void add_up(const Report& report, std::vector<Frame>& frames) {
  for (std::size_t index = frames.size() - 1; index > 0; --index)
    frames[frames[index].parent].joules += frames[index].joules += frames[index].self;
  Frame& root = frames.front();
  root.self = std::max(report.joules.value_or(Joules{}) - root.joules, Joules{});
  root.joules += root.self;
  root.seconds = report.seconds;
}

}  // namespace

std::vector<Frame> function_frames(const Report& report) {
  if (report.functions.empty() || !report.source) return {};
  const CallTree& tree = report.source->call_tree;
  const std::vector<StackEnergy>& energies = report.source->stack_energies;
  std::vector<bool> spends(energies.size());
  std::vector<Seconds> times(energies.size());
  for (auto stack = static_cast<StackId>(energies.size() - 1); stack > 0; --stack) {
    const StackId caller = tree.nodes[stack].caller;
    times[caller] += times[stack] += energies[stack].seconds;
    if (spends[stack] || energies[stack].measured + energies[stack].estimated > Joules{})
      spends[stack] = spends[caller] = true;
  }
  std::vector<Frame> frames{{{"all"}}};
  std::vector<std::size_t> frame_of(energies.size());
  for (StackId stack = 1; stack < energies.size(); ++stack) {
    if (!spends[stack]) continue;
    frame_of[stack] = frames.size();
    frames.push_back({tree.innermost(stack),
                      frame_of[tree.nodes[stack].caller],
                      energies[stack].measured + energies[stack].estimated,
                      {},
                      times[stack]});
  }
  add_up(report, frames);
  return frames;
}

std::vector<Frame> region_frames(const Report& report) {
  if (report.regions.empty()) return {};
  std::vector<Frame> frames{{{"all"}}};
  std::vector<std::size_t> around{0};
  for (const RegionReport& region : report.regions) {
    around.resize(std::min(region.depth + 1, around.size()));
    frames.push_back({{region.name, region.module_type},
                      around.back(),
                      region.self_joules.value_or(Joules{}),
                      {},
                      region.seconds});
    around.push_back(frames.size() - 1);
  }
  add_up(report, frames);
  return frames;
}

}  // namespace joulemark::detail::inline report_folder
