#pragma once

#include "pipeline/pipeline.h"

namespace joulemark::detail::inline pipeline_tuning_folder {

/// The clock of one of a GPU's operations, and what follows it.
struct Cue {
  int megahertz = 0;
  Nanos time{};            ///< That the operation should take.
  Nanos wait{};            ///< From its end to the start of the next.
  int next_megahertz = 0;  ///< The next clock that differs.
  Nanos until_next{};      ///< From this operation's start to that of the change.
};

/// Takes the first three members of each, and fills in the others. Neighbors that together are too
/// short for a change that takes `delay` all get the highest of their clocks. The `highest` clock
/// follows the last operation.
std::vector<Cue> cues_for(std::vector<Cue> cues, int highest, Nanos delay);

}  // namespace joulemark::detail::inline pipeline_tuning_folder
