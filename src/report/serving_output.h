#pragma once

#include <string>

#include "base/json_fwd.h"
#include "joulemark/report.h"
#include "report/style.h"

namespace joulemark::detail::inline report_folder {

Json serving_json(const Serving& serving);
Json request_json(const RequestReport& request);
std::string requests_csv(const Report& report);

// These three are empty for a report without requests.
Table serving_table(const Report& report, const Style& style);
Table model_table(const Report& report, const Style& style);
Table concurrency_table(const Report& report, const Style& style);
/// Those tables, as a part of the summary.
std::string serving_text(const Report& report, const Style& style);

}  // namespace joulemark::detail::inline report_folder
