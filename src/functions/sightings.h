#pragma once

#include <span>
#include <vector>

#include "functions/activity.h"

namespace joulemark::detail::inline functions_folder {

/// A stay of a thread that may have been launching work on a GPU.
struct Sighting {
  Stay stay;
  Nanos from{};  ///< Between these two, its stack is known. They may lie beyond its ends.
  Nanos until{};
  /// Beacons do not tell which thread launched, so threads share the work by their CPU time.
  double share = 1;
};

/// Of one process, in order of their starts. If some of its threads were seen in a model's code,
/// the others are left out.
std::vector<Sighting> sightings_of(std::span<const ThreadActivity> process, const CallTree& tree);

}  // namespace joulemark::detail::inline functions_folder
