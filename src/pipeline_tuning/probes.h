#pragma once

// Makes a profile from steps that each ran at one clock. Maps and vectors are by Operation::part.

#include <map>

#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// Of `clocks`, highest first, those down to half of the highest. Below that, no GPU that we know
/// of saves energy.
std::vector<int> clocks_to_plan(std::vector<int> clocks);
/// At most `count` of them, evenly spread, with both ends.
std::vector<int> clocks_to_probe(const std::vector<int>& clocks, int count);

/// What one rank saw at one clock.
struct ClockProbe {
  struct Part {
    std::vector<Nanos> times;
    Joules joules;  ///< Of them all. A sensor that is slower than they are blurs this.
  };

  int megahertz = 0;
  std::map<int, Part> parts;
  /// From each step's first operation to its last, with the waits between them.
  Nanos time{};
  Joules joules;
};

/// A point for each probe, whose joules are only those beyond the blocking power.
using RankProfile = std::map<int, std::vector<ClockPoint>>;

/// Each probe's total is well measured, so only the parts' proportions come from the blurred
/// figures, and from those of all clocks together. Throws Error if work draws no more than waiting.
RankProfile rank_profile(const std::vector<ClockProbe>& probes, Watts blocking);

/// The median of the ranks, which all probed the same clocks, interpolated at `clocks`. A lower
/// clock is never taken to be faster.
PipelineProfile job_profile(const std::vector<RankProfile>& ranks, int stages,
                            const std::vector<int>& clocks, Watts blocking);

/// With each part taking that many times as long, at the same power.
PipelineProfile scaled(PipelineProfile profile, const std::vector<double>& scales);

}  // namespace joulemark::detail::inline pipeline_tuning_folder
