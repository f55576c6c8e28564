#pragma once

#include <optional>
#include <string>
#include "format/folder.h"

namespace joulemark::detail::inline record_folder {

/// What launchers say about this process. It comes from the environment alone, because asking a
/// scheduler from every rank would flood it.
struct Launch {
  std::string job;  ///< The same for all ranks and requeues of one job; empty outside any launcher.
  std::optional<Seat> seat;  ///< Set if another experiment may have the same id.
  std::string step;          ///< For Header::launch.
  std::optional<int> rank;
  std::optional<int> ranks;
  int ranks_here = 1;  ///< On this host.

  static Launch current();
};

}  // namespace joulemark::detail::inline record_folder
