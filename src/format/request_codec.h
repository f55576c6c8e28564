#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/request.h"

namespace joulemark::detail::inline format_folder {

// The bytes of a request among a run's marks (docs/format.md).
std::string encode_request(const ServedRequest& request);
/// Nothing if they are damaged.
std::optional<ServedRequest> decode_request(std::uint64_t key, std::string_view bytes);

}  // namespace joulemark::detail::inline format_folder
