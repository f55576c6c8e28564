#pragma once

#include "base/json_fwd.h"
#include "compare/diff.h"
#include "report/style.h"

// What the data of one subject and that of a comparison both need.
namespace joulemark::detail::inline figures_folder {

Json table_json(const std::string& title, Table table, bool has_headings = true);

/// The one with the median energy.
const Report& typical_run(const Subject& subject);

/// The costliest, in their order. Layers have a figure of their own, and so are left out, unless
/// there is nothing else.
std::vector<std::size_t> drawn_regions(const Report& report, std::size_t most);

}  // namespace joulemark::detail::inline figures_folder
