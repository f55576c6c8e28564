#pragma once

#include "import/smi_columns.h"
#include "model/recording.h"

namespace joulemark::detail::inline import_folder {

/// Opens what nvidia-smi or amd-smi wrote in a loop. Throws Error if it has no energy to give,
/// or cannot be read without guessing.
std::shared_ptr<const Run> open_smi_log(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
