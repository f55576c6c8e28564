#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {

/// What the user says about a log that does not say it itself.
struct ImportOptions {
  Path regions;
  Path requests;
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
  /// How to read a date such as 01/02/2024.
  std::optional<DateOrder> date_order;
  /// What each power reading averages.
  std::optional<Nanos> sensor_window;
  /// What to call the machine that the log is from.
  std::string host;
  /// The time at which a log without times begins.
  Nanos origin{};
  /// The index of the first GPU, for a log that has none.
  int first_gpu = 0;
};

}  // namespace joulemark::detail::inline import_folder
