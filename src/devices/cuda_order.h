#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace joulemark::detail::inline devices_folder {

using Uuid = std::array<unsigned char, 16>;
/// One that CUDA gave, as NVML spells it.
std::string uuid_text(const Uuid& uuid);

/// The UUIDs of the GPUs that CUDA shows this job, by ordinal; nothing if CUDA cannot be asked.
///
/// Starting CUDA is slow and breaks a later fork, so it happens in a short-lived child unless this
/// process has started it already. Only machines with unlike GPUs need to ask.
std::optional<std::vector<std::string>> ask_cuda_for_order();

}  // namespace joulemark::detail::inline devices_folder
