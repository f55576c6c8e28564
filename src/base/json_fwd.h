#pragma once

#include <nlohmann/json_fwd.hpp>

namespace joulemark::detail::inline base_folder {

using Json = nlohmann::ordered_json;

}  // namespace joulemark::detail::inline base_folder
