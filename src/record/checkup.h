#pragma once

#include "devices/discovery.h"

namespace joulemark::detail::inline record_folder {

/// How one energy or power sensor behaved when it was read rapidly.
struct Checkup {
  std::string backend;
  std::string device;
  Channel channel;
  /// The usual time between changes; empty if it changed less than twice.
  std::optional<Nanos> period;
  bool at_limit = false;  ///< It changed about as often as it was read.
  Nanos latency{};        ///< The median time that a read took.
  Nanos cpu_time{};       ///< The mean that a read took.
  /// The time between readings in a run with default settings; empty if it would not be read.
  std::optional<Nanos> cadence;
  /// For a counter that a run would not read as usual: why not.
  Fault finding;
  int changes = 0;
  int failures = 0;

  [[nodiscard]] bool spoiled() const { return finding.kind == Fault::Kind::spoiled; }
  /// Power may well hold steady, and so may the counter of a part that is switched off.
  [[nodiscard]] bool frozen() const {
    return changes == 0 && !spoiled() && channel.quantity == Quantity::energy && !is_part(device);
  }
};

/// Watches all measured devices at once, for a second or two.
std::vector<Checkup> check_up(const Inventory& inventory, Nanos interval);

}  // namespace joulemark::detail::inline record_folder
