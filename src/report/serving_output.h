#pragma once

#include <string>

#include "base/json_fwd.h"
#include "joulemark/report.h"
#include "report/style.h"

namespace joulemark::detail::inline report_folder {

// These need a report with `serving`, but for the tables, which are then empty.
Json serving_json(const Serving& serving);
Json request_json(const RequestReport& request);
std::string requests_csv(const Report& report);

Table serving_table(const Report& report, const Style& style);
Table model_table(const Report& report, const Style& style);
Table concurrency_table(const Report& report, const Style& style);
/// Those tables, as a part of the summary.
std::string serving_text(const Report& report, const Style& style);

}  // namespace joulemark::detail::inline report_folder
