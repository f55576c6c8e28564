#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace joulemark::detail {

/// What the user says about a log that does not say it itself.
struct ImportOptions {
  /// One name for each column, in place of a header. An empty name skips a column.
  std::vector<std::string> columns;
  /// The time between readings, for a log without times.
  std::optional<Nanos> interval;
  /// How many GPUs take turns, for a log that does not name them.
  std::optional<int> gpus;
  /// The unit of energy, for a log that does not store it.
  std::optional<Joules> unit;
  /// How many consecutive ranks shared a machine.
  std::optional<int> ranks_per_node;
  /// How far ahead of UTC the times without a zone are.
  std::optional<Nanos> utc_offset;
  /// What each power reading averages.
  std::optional<Nanos> sensor_window;
  /// What to call the machine that the log is from.
  std::string host;
  /// The time at which a log without times begins.
  Nanos origin{};
};

}  // namespace joulemark::detail
