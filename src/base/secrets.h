#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace joulemark::detail::inline base_folder {

/// The text with *** in place of each secret: the value of an option, variable or key whose name
/// suggests one, a password in a URL, or a token of a well-known form.
std::string masked(std::string_view text);
std::vector<std::string> masked(std::vector<std::string> command);

}  // namespace joulemark::detail::inline base_folder
