#pragma once

#include <vector>

#include "import/options.h"
#include "model/recording.h"

namespace joulemark::detail::inline import_folder {

/// Reads `options.requests`: our CSV, or the detailed result of `vllm bench serve`. The times count
/// from the recording's beginning. Throws Error.
std::vector<ServedRequest> read_requests(const Recording& recording, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
