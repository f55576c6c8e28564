#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/analysis.h"
#include "functions/claims.h"

namespace joulemark::detail::inline functions_folder {

/// One device's energy, by stack.
///
/// A sensor can tell only so many things apart. So the stacks are put into groups, each a branch of
/// the call tree with enough time, and the sensor fit takes those for regions. Within a group,
/// stacks have the power of their moment.
struct StackFit {
  /// `device` is an index into the run's own. `callers` has each stack's, and an empty stack is its
  /// own. `sensor_window` is as in AttributionOptions.
  StackFit(const RunPlacement& placement, std::size_t device, Claims claims,
           const std::vector<StackId>& callers, std::optional<Nanos> sensor_window);

  // These are by stack. A group is named by its outermost one.
  std::vector<double> joules;
  std::vector<double> claimed_seconds;
  std::vector<StackId> group;
  std::vector<double> relative_error;  ///< Of each group.

  std::map<StackId, std::vector<double>> mixing;  ///< As `mixing_of` gives it.
};

}  // namespace joulemark::detail::inline functions_folder
