#pragma once

#include <vector>

#include "base/json_fwd.h"
#include "report/flame.h"
#include "report/style.h"

namespace joulemark::detail::inline figures_folder {

/// A report's frames for the page, without those that are too small ever to be seen. Null if there
/// is no energy.
Json flame_json(const std::vector<Frame>& frames, const Report& report, EnergyUnit unit);

}  // namespace joulemark::detail::inline figures_folder
