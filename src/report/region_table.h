#pragma once

#include "report/style.h"

namespace joulemark::detail {

/// The positions of the `most` costliest regions, in order. They still form a tree.
std::vector<std::size_t> costliest_regions(const Report& report, std::size_t most);

/// That tree and the unmarked rest, for people.
Table region_table(const Report& report, const Style& style, std::size_t most);

/// Its name for a table, indented. A kernel's is cut short.
std::string name_cell(const std::string& name, const std::string& phase, std::size_t depth);

}  // namespace joulemark::detail
