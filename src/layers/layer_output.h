#pragma once

#include <functional>

#include "base/json_fwd.h"
#include "layers/rows.h"
#include "report/style.h"

namespace joulemark::detail::inline layers_folder {

/// Reads "module", "block", "type", "phase" or "device". Throws UsageError.
Grouping parse_grouping(std::string_view name);

/// For people: the `most` costliest rows, and one for the others.
Table layer_table(const Report& report, Grouping grouping, const Style& style, std::size_t most);
/// An object for each row, all with the same keys.
Json layers_json(const Report& report, Grouping grouping);
std::string layers_csv(const Report& report, Grouping grouping);
void passes_csv(const Report& report, const std::function<void(std::string_view)>& write);

}  // namespace joulemark::detail::inline layers_folder
