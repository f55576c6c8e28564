#pragma once

#include <string>

#include "base/json_fwd.h"
#include "joulemark/report.h"
#include "report/style.h"

namespace joulemark::detail::inline report_folder {

/// Whether a source file is not of the user's own program.
bool is_a_librarys(const std::string& file);

Json functions_json(const Report& report);

/// A file's name and a line, for people. A package's `__init__.py` keeps its folder.
std::string place_of(const std::string& file, int line);

/// The `most` functions with the most energy of their own, the program's own costliest ones, and
/// the rest. Empty without functions.
Table function_table(const Report& report, const Style& style, std::size_t most);

/// How to read that table.
std::string function_note(const Report& report);

/// Both, for the summary.
std::string functions_text(const Report& report, const Style& style);

}  // namespace joulemark::detail::inline report_folder
