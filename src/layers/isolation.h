#pragma once

#include "joulemark/report.h"

namespace joulemark::detail::inline layers_folder {

/// For a module's name and a phase, the region in which it, or one just like it, ran alone, and the
/// number of its calls there.
using Replays =
    std::map<std::pair<std::string, std::string>, std::pair<std::string, std::uint64_t>>;

/// Gives each layer the power that it drew alone, for the time that it ran in `watched`, and scales
/// that to the energy of the passes. The totals stay as they are.
Report with_isolation(Report watched, const Report& replayed, const Replays& replays);

}  // namespace joulemark::detail::inline layers_folder
