#pragma once

#include "import/options.h"
#include "joulemark/report.h"

namespace joulemark::detail {

/// Takes an option's long name and its value as typed. False if there is no such option. Throws
/// UsageError for a bad value.
bool set_load_option(LoadOptions& options, std::string_view name, std::string_view value);

/// Throws UsageError for a value that is out of range.
ImportOptions import_options(const LoadOptions& options);

}  // namespace joulemark::detail
