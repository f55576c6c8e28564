#pragma once

#include "report/style.h"

namespace joulemark::detail::inline report_folder {

/// The positions of the `most` costliest regions, in order. They still form a tree.
std::vector<std::size_t> costliest_regions(const Report& report, std::size_t most);

/// That tree and the unmarked rest, for people.
Table region_table(const Report& report, const Style& style, std::size_t most);

/// Its name for a table, indented. A kernel's is cut short.
std::string name_cell(const std::string& name, const std::string& phase, std::size_t depth);

/// Empty beside a figure that is mostly an estimate, where the fit's small error would mislead.
std::string error_cell(std::optional<Joules> error, Joules joules, bool mostly_measured);

}  // namespace joulemark::detail::inline report_folder
