#pragma once

#include "devices/sensor.h"

namespace joulemark::detail {

/// How one energy or power sensor behaved when it was read rapidly.
struct Checkup {
  std::string backend;
  std::string device;
  Channel channel;
  /// The usual time between changes; empty if it changed less than twice.
  std::optional<Nanos> period;
  bool at_limit = false;  ///< It changed about as often as it was read.
  Nanos latency{};        ///< The median time that a read took.
  int changes = 0;
  int failures = 0;

  /// Power may well hold steady, and so may the counter of a part that is switched off.
  [[nodiscard]] bool frozen() const {
    return changes == 0 && channel.quantity == Quantity::energy && !is_part(device);
  }
};

/// Watches all measured devices at once, for about a second.
std::vector<Checkup> check_up(const std::vector<Finding>& findings);

}  // namespace joulemark::detail
