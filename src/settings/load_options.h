#pragma once

#include "base/options.h"
#include "import/options.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline settings_folder {

std::vector<Option> load_option_rows();

/// Takes an option's long name and its value as typed, and ignores any other option. Throws
/// UsageError for a bad value.
void set_load_option(LoadOptions& options, std::string_view name, std::string_view value);

/// Throws UsageError for a value that is out of range.
ImportOptions import_options(const LoadOptions& options);

}  // namespace joulemark::detail::inline settings_folder
