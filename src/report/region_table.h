#pragma once

#include "report/style.h"

namespace joulemark::detail {

/// The tree of regions and the unmarked rest, for people. Empty if there are no regions.
std::string region_table(const Report& report, const Style& style);

}  // namespace joulemark::detail
