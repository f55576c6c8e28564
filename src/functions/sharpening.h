#pragma once

#include <vector>

#include "functions/claims.h"

namespace joulemark::detail::inline functions_folder {

/// Moves the ends of calls to where they most likely were, and lowers their blur to match.
///
/// A call is a run of one thread's claims in one group. In a loop, those of a group often have
/// nearly one length, so each end is also known from those before and after it. A Kalman smoother
/// weighs that against the samples. Calls whose lengths vary stay as they are.
void sharpen(Claims& claims, const std::vector<StackId>& groups);

}  // namespace joulemark::detail::inline functions_folder
