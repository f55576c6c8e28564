#pragma once

#include <map>
#include <vector>

#include "functions/claims.h"

namespace joulemark::detail::inline functions_folder {

/// For each group of stacks, how much of every group's power the sensor fit mixes into its own,
/// less one for itself.
///
/// Sampling blurs the ends of calls. The fit takes that blur for real variation, so it is too sure
/// where calls are short or keep step with the sensor, and draws their powers together. With S for
/// the products of the groups' times in each reading, and D for the part of that which is blur, the
/// mixing is the inverse of S, times D.
///
/// A row has a figure for unclaimed time, and then one for each group, in their order. `readings`
/// are the times that the sensor's updates cover, in order.
std::map<StackId, std::vector<double>> mixing_of(const Claims& claims,
                                                 const std::vector<StackId>& groups,
                                                 const std::vector<Extent>& readings);

}  // namespace joulemark::detail::inline functions_folder
