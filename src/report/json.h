#pragma once

#include "base/json_fwd.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline report_folder {

Json result_json(const Report& report);
/// Only its first keys, which are about the whole run.
Json totals_json(const Report& report);
/// The text of such a result, with the report's requests. They may be millions, so they are written
/// one by one, each on a line.
std::string result_text(const Json& json, const Report& report);
/// Null for empty text.
Json unless_empty(const std::string& words);

/// Reads a result back. It has no samples. Throws
/// nlohmann's exceptions.
Report result_from_json(const nlohmann::json& json);

}  // namespace joulemark::detail::inline report_folder
