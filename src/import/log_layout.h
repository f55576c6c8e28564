#pragma once

#include "base/file.h"
#include "import/headings.h"
#include "import/line_formats.h"
#include "import/options.h"
#include "model/device.h"

namespace joulemark::detail::inline import_folder {

struct LogColumn {
  std::size_t position = 0;
  std::string name;
  std::string unit;
};

struct EnergyColumn {
  std::size_t position = 0;
  std::string title;
  EnergyHeading heading;
};

/// Where things are in a table of readings.
struct LogLayout {
  std::optional<FoundFormat> format;  ///< For a log that is no table as it stands.
  std::string maker;                  ///< "NVIDIA" or "AMD", if the columns are their tool's.
  /// The columns' names, if they were inferred from more than their units.
  std::string inferred;
  char separator = ',';
  bool decimal_comma = false;  ///< Its first row has one.
  /// Commas do not separate its cells, and nothing shows that a point marks decimals.
  bool may_group_by_points = false;
  std::size_t header_line = 0;        ///< 0 if there is none.
  std::vector<std::string> headings;  ///< To know the header when it is repeated.
  std::size_t width = 0;              ///< The number of cells in a whole row.

  std::optional<std::size_t> date;  ///< Set where it is apart from the time.
  std::optional<std::size_t> time;
  TimeHeading time_heading;
  std::optional<std::size_t> span;

  /// These tell the rows of several devices apart.
  std::optional<std::size_t> host;
  std::optional<std::size_t> identity;  ///< The best column for that.
  bool identity_is_index = false;
  bool identity_is_label = false;  ///< Its cells say what kind of device each is.
  std::optional<std::size_t> uuid;
  std::optional<std::size_t> name;

  std::vector<EnergyColumn> energies;  ///< There is at least one.
  /// Whether a column that names no device is a GPU's, and not the machine's.
  bool of_gpus = false;
  std::optional<LogColumn> limit;
  std::vector<std::pair<Quantity, LogColumn>> status;  ///< Of a GPU.
};

/// The line without a leading "#", which dmon puts before its header.
std::string_view uncommented(std::string_view line);

/// Looks at the start of the file. Throws Error if it is no such log, or lacks what energy needs.
LogLayout find_layout(const Path& path, const ImportOptions& options);

}  // namespace joulemark::detail::inline import_folder
