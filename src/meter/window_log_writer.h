#pragma once

#include <mutex>

#include "devices/sensor.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline meter_folder {

/// Writes windows in Zeus's layout, which has columns for GPUs only.
class WindowLogWriter {
 public:
  /// Throws Error if the file has content already, or cannot be made.
  WindowLogWriter(const Path& path, const std::vector<Device>& devices);

  /// `start` is a Unix time. After a failure, nothing more is written.
  void write(const std::string& name, Nanos start, Nanos length, const WindowResult& result);
  [[nodiscard]] std::optional<Warning> failure();

 private:
  Path path_;
  File file_;
  std::vector<std::string> gpus_;
  std::mutex mutex_;
  int error_ = 0;
};

}  // namespace joulemark::detail::inline meter_folder
