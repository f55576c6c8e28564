#pragma once

#include "base/file.h"
#include "model/recording.h"

// Zeus's window log: start_time,window_name,elapsed_time,gpu0_energy,... in seconds and joules.
namespace joulemark::detail {

struct LoggedWindow {
  std::string name;
  Nanos start{};
  Nanos length{};
  std::vector<std::optional<Joules>> joules;  ///< For each of the log's devices.
};

struct WindowLog {
  std::vector<std::string> devices;
  std::vector<LoggedWindow> windows;
};

/// Throws Error.
WindowLog read_window_log(const Path& path);

/// The windows as a run with regions. They may overlap, so their joules are not added: each one
/// accounts for what the shorter ones within it leave. The time between windows is a gap.
std::shared_ptr<const Run> as_run(WindowLog log);

}  // namespace joulemark::detail
