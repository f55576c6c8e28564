#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline import_folder {

/// One event of a file in Chrome's trace format.
struct ChromeEvent {
  std::string kind;      ///< Such as "X" for a whole one, or "B" and "E" for its two ends.
  std::string category;  ///< In lower case.
  std::string name;
  std::string process;
  std::string thread;
  Nanos start{-1};  ///< Negative if it has none.
  Nanos length{};
  std::int64_t id = -1;  ///< Its own, or else the correlation among its arguments.

  // From its arguments.
  std::int64_t device = -1;
  std::string file;
  int line = 0;
};

/// Streams the events of a list, or of an object's `traceEvents`. The file may be compressed.
/// Returns the time from which they count, which is zero unless it is stated. Throws Error.
Nanos read_chrome_trace(const Path& path, const std::function<void(ChromeEvent&)>& visit);

}  // namespace joulemark::detail::inline import_folder
