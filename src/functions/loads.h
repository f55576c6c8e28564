#pragma once

#include <algorithm>

#include "functions/activity.h"

namespace joulemark::detail::inline functions_folder {

/// The first that ends after a time.
template <class Timed>
auto ending_after(const std::vector<Timed>& all, Nanos time) {
  return std::partition_point(all.begin(), all.end(),
                              [&](const Timed& timed) { return timed.end <= time; });
}

/// Works out the `cpus` of a thread's activities. `helpers` are the CPU times of other threads that
/// worked for it.
void find_loads(const SampledThread& thread, const std::vector<CpuTime>& helpers,
                std::vector<Activity>& activities);

}  // namespace joulemark::detail::inline functions_folder
