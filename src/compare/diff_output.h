#pragma once

#include "compare/diff.h"
#include "report/style.h"

namespace joulemark::detail::inline compare_folder {

std::string diff_text(const Diff& diff, const Style& style);
std::string diff_json(const std::vector<Diff>& diffs, std::optional<double> limit);

}  // namespace joulemark::detail::inline compare_folder
