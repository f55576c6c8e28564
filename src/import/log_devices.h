#pragma once

#include "import/log_survey.h"

namespace joulemark::detail::inline import_folder {

/// One column, in the rows of one source.
struct LogSeries {
  std::size_t source = 0;
  std::size_t column = 0;  ///< Among the layout's energies.
};

struct LogDevice {
  DeviceInfo info;
  std::optional<LogSeries> power;  ///< It has at least one of these.
  std::optional<LogSeries> energy;
  bool has_status = false;  ///< The layout's columns of status are about it.
};

/// The devices that a log's columns are of, with none counted twice in the total. Throws Error if
/// it has no readings, or if those that are needed are ambiguous.
std::vector<LogDevice> devices_in(const LogFile& file, const Survey& survey, int first_gpu);

}  // namespace joulemark::detail::inline import_folder
