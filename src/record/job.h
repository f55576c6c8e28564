#pragma once

#include <optional>
#include <string>

// What launchers say about this process, through the environment alone.
namespace joulemark::detail {

/// The same for all ranks and requeues of one job; empty outside any launcher.
std::string launcher_job_id();
std::optional<int> launcher_rank();

}  // namespace joulemark::detail
