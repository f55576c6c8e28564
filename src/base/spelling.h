#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace joulemark::detail::inline base_folder {

/// The known word that was most likely meant: one with a slip or two, one that begins with what was
/// typed, or one that it ends in, as "export-json" does in "json". Empty if none is near.
std::string likely_meant(std::string_view typed, const std::vector<std::string>& known);

}  // namespace joulemark::detail::inline base_folder
