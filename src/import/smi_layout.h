#pragma once

#include "base/file.h"
#include "import/cells.h"
#include "model/device.h"

namespace joulemark::detail {

/// What the user says about a log that does not say it itself.
struct ImportOptions {
  /// One name for each column, in place of a header. An empty name skips a column.
  std::vector<std::string> columns;
  /// The time between readings, for a log without times.
  std::optional<Nanos> interval;
  /// How many GPUs take turns, for a log that does not name them.
  std::optional<int> gpus;
  /// What to call the machine that the log is from.
  std::string host;
};

struct SmiColumn {
  std::size_t position = 0;
  std::string name;
  std::string unit;
};

/// Where things are in an `nvidia-smi --query-gpu --format=csv` log.
struct SmiLayout {
  char separator = ',';
  std::size_t header_line = 0;        ///< 0 if there is none.
  std::vector<std::string> headings;  ///< To know the header when it is repeated.
  std::size_t width = 0;              ///< The number of cells in a whole row.
  std::optional<std::size_t> time;
  std::optional<std::size_t> identity;  ///< The best column for telling GPUs apart.
  bool identity_is_index = false;
  std::optional<std::size_t> uuid;
  std::optional<std::size_t> name;
  /// Power is first.
  std::vector<std::pair<Quantity, SmiColumn>> quantities;
};

/// Looks at the start of the file. Throws Error if it is no such log, or lacks what energy needs.
SmiLayout find_layout(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail
