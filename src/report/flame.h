#pragma once

#include <string>
#include <vector>

#include "joulemark/report.h"
#include "model/stacks.h"

namespace joulemark::detail::inline report_folder {

/// A tree of energy, as a flame graph shows it. Its root is the whole report, and comes first.
/// Each other frame comes after its parent.
struct Frame {
  Function function;
  std::size_t parent = 0;
  Joules self;        ///< For the root, what no other frame has.
  Joules joules;      ///< With those of the frames within it.
  Seconds seconds{};  ///< The same.
};

/// Both are empty for a report without such a tree. One from a JSON result has no functions' tree.
std::vector<Frame> function_frames(const Report& report);
/// Layers are regions too.
std::vector<Frame> region_frames(const Report& report);

}  // namespace joulemark::detail::inline report_folder
