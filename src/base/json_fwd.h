#pragma once

#include <nlohmann/json_fwd.hpp>

namespace joulemark::detail {

using Json = nlohmann::ordered_json;

}  // namespace joulemark::detail
