#pragma once

#include <span>

#include "base/time.h"

namespace joulemark::detail::inline import_folder {

struct LoggedPower {
  Nanos time{};
  double watts = 0;
};

struct Interleaving {
  int gpus = 1;
  bool certain = true;  ///< False where the rows could also be those of one GPU.
};

/// How many GPUs take turns in rows that do not name them. Read as one GPU, such a log would give
/// only a fraction of the true energy.
Interleaving detect_interleaving(std::span<const LoggedPower> rows);

}  // namespace joulemark::detail::inline import_folder
