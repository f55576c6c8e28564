#pragma once

#include "base/file.h"
#include "import/options.h"
#include "import/stated_run.h"

// Zeus's window log: start_time,window_name,elapsed_time,gpu0_energy,... in seconds and joules.
namespace joulemark::detail::inline import_folder {

struct WindowLog {
  std::vector<std::string> devices;
  std::vector<StatedSpan> windows;
  std::vector<Warning> damage;
  bool local = false;  ///< Its times are dates without a zone.
};

/// Throws Error.
WindowLog read_window_log(const Path& path);

std::shared_ptr<const Run> as_run(WindowLog log, const ImportOptions& options = {});

}  // namespace joulemark::detail::inline import_folder
