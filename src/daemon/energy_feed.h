#pragma once

#include <mutex>

#include "base/json_fwd.h"
#include "devices/sensor.h"

namespace joulemark::detail::inline daemon_folder {

/// The CPUs' and memories' counters, made coarse.
///
/// The Platypus attack reads RAPL just before and after a victim's few instructions, very many
/// times. Here, counters are read on a fixed grid that no client can move, and are rounded. The
/// cores' own domain, which leaks the most, is not served.
class EnergyFeed {
 public:
  static constexpr Nanos period = 100ms;

  explicit EnergyFeed(const std::vector<Device>& devices);

  /// Reads the counters if that is due, and returns when it next is. One thread calls it.
  Nanos tick();

  [[nodiscard]] std::size_t size() const { return devices_.size(); }
  [[nodiscard]] Json devices() const;
  [[nodiscard]] Json counts() const;

 private:
  std::vector<Device> devices_;  ///< Each with its counter alone.
  std::string instance_ = unique_suffix();
  mutable std::mutex mutex_;  ///< Guards the next two.
  std::map<std::string, std::int64_t> counts_;
  Nanos next_{};
};

}  // namespace joulemark::detail::inline daemon_folder
