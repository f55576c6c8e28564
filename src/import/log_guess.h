#pragma once

#include "base/file.h"

namespace joulemark::detail::inline import_folder {

/// The names of a headerless log's columns, as for --columns, where its cells leave no doubt about
/// them. Otherwise none.
std::vector<std::string> guess_columns(const Path& path);

}  // namespace joulemark::detail::inline import_folder
