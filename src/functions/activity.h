#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/stacks.h"

namespace joulemark::detail::inline functions_folder {

/// A stay, or a part of one, with how busy its thread was.
struct Activity : Stay {
  float cpus = 0;  ///< The CPUs that it kept busy, with any threads that have no stack.
  /// It waits for another thread or process, or nothing is known of it.
  bool parked = false;
  Nanos whole{};  ///< The length of the stay that it is a part of.
};

struct ThreadActivity {
  int depth = 0;  ///< These two are its process's.
  std::set<std::string> gpus;
  bool is_main = false;
  std::vector<Activity> activities;  ///< In order, and without overlap.
  /// It is no thread, and only claims CPU energy for brief ones. They have none of their own.
  bool stands_in = false;
  bool launches_block = false;  ///< As in its process.
};

/// The threads that have stacks, within a time. Where a main thread has none, it gets one that only
/// names its program. Its stacks are numbered as in `tree`.
std::vector<ThreadActivity> activities_of(SampledProcess process, const Extent& time,
                                          CallTree& tree);

}  // namespace joulemark::detail::inline functions_folder
