#pragma once

#include "serving/stages.h"

namespace joulemark::detail::inline serving_folder {

/// Infers the first token of each request that decodes and does not tell it, as an answer that is
/// not streamed. `all` has one for each request.
void place_first_tokens(std::span<const ServedRequest> requests, std::vector<Stages>& all);

}  // namespace joulemark::detail::inline serving_folder
