#pragma once

#include <functional>
#include <mutex>

#include "devices/attribute.h"

namespace joulemark::detail::inline devices_folder {

/// How long each CPU has been busy, from /proc/stat. That file is costly on a large machine, so
/// sensors that are read together share one reading of it. Any thread may call it.
class CpuTicks {
 public:
  using Visit = std::function<void(int cpu, std::int64_t busy)>;

  explicit CpuTicks(const Path& stat);

  /// The CPUs that were online at construction.
  [[nodiscard]] const std::vector<int>& online() const { return online_; }
  /// Visits nothing if the file cannot be read.
  void each(const Visit& visit);
  [[nodiscard]] Reading failure();

 private:
  std::vector<int> online_;
  std::mutex mutex_;  ///< Guards the rest.
  Attribute file_;
  std::string_view content_;
  Nanos fresh_until_{};
};

}  // namespace joulemark::detail::inline devices_folder
