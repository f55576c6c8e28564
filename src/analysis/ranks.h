#pragma once

#include "analysis/analysis.h"

// What follows from the ranks of one launch running together.
namespace joulemark::detail::inline analysis_folder {

/// Moves the runs of a host whose clock is off to where the other ranks ran, and says so.
void align_clocks(Analysis& analysis);

/// Warns of ranks that left no run, or whose command failed.
void check_ranks(Analysis& analysis);

}  // namespace joulemark::detail::inline analysis_folder
