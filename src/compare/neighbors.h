#pragma once

#include "compare/diff.h"

namespace joulemark::detail::inline compare_folder {

/// For a diff of the job's shares of estimates. Those shares do not depend on the job alone: one
/// second of CPU time gets less on a busy machine than on a quiet one, and a job that only waits
/// gets nothing. This mends the gate's verdict in both cases, and says why.
void allow_for_neighbors(const Subject& before, const Subject& after, std::optional<double> limit,
                         Diff& diff);

}  // namespace joulemark::detail::inline compare_folder
