#pragma once

#include "base/file.h"
#include "import/options.h"
#include "model/device.h"
#include "textio/cells.h"

namespace joulemark::detail::inline import_folder {

struct SmiColumn {
  std::size_t position = 0;
  std::string name;
  std::string unit;
};

/// Where things are in a log of nvidia-smi or amd-smi.
struct SmiLayout {
  bool amd = false;
  bool drawn = false;  ///< The rows are those that SmiTable makes of the lines.
  /// The columns' names, if they were inferred from more than their units.
  std::string inferred;
  char separator = ',';
  std::size_t header_line = 0;        ///< 0 if there is none.
  std::vector<std::string> headings;  ///< To know the header when it is repeated.
  std::size_t width = 0;              ///< The number of cells in a whole row.
  std::optional<std::size_t> date;    ///< Set where it is apart from the time.
  std::optional<std::size_t> time;
  std::optional<Nanos> time_unit;  ///< Of times that are numbers, if the header says.
  std::optional<std::size_t> host;
  std::optional<std::size_t> identity;  ///< The best column for telling GPUs apart.
  bool identity_is_index = false;
  std::optional<std::size_t> uuid;
  std::optional<std::size_t> name;
  std::optional<SmiColumn> limit;
  /// Power is first.
  std::vector<std::pair<Quantity, SmiColumn>> quantities;
};

/// The line without a leading "#", which dmon puts before its header.
std::string_view uncommented(std::string_view line);

/// Looks at the start of the file. Throws Error if it is no such log, or lacks what energy needs.
SmiLayout find_layout(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
