#pragma once

#include <functional>
#include <memory>

#include "base/file.h"
#include "textio/cells.h"

namespace joulemark::detail::inline import_folder {

// Logs that are no tables. Each has a reader that makes its lines into the rows of one.

/// A row's cells, each with its heading, as energy_heading and the other tables of headings read
/// it.
using Fields = std::vector<std::pair<std::string, std::string>>;

class LineFormat {
 public:
  virtual ~LineFormat() = default;
  /// Takes the file's next line, and returns the row that it completes, or else no fields.
  Fields take(std::string_view line);
  /// Whether that line should have held a reading, and could not be read.
  [[nodiscard]] bool was_damaged() const { return damaged_; }
  /// The row that the end of the file completes.
  virtual Fields end() { return {}; }

 protected:
  /// As `take`, for a line without what spreadsheets and web pages add to it.
  virtual Fields read(std::string_view line) = 0;
  Fields no_row(bool damaged) {
    damaged_ = damaged;
    return {};
  }

 private:
  bool damaged_ = false;
};

/// The heading of the seconds that a row covers, where the tool states them.
inline constexpr const char* span_heading = "span";

struct FoundFormat {
  std::string tool;
  std::function<std::unique_ptr<LineFormat>()> make;
  std::vector<std::string> titles;
  /// Its other columns leave a part of the machine out, so the machine's own is the total.
  bool machine_counts = false;
};

/// Looks at the start of the file.
std::optional<FoundFormat> find_line_format(const Path& path);

std::unique_ptr<LineFormat> smi_tables();
std::unique_ptr<LineFormat> dcgm_monitor();
std::unique_ptr<LineFormat> tegrastats();
std::unique_ptr<LineFormat> power_daemon_log();
std::unique_ptr<LineFormat> powermetrics();
std::unique_ptr<LineFormat> perf_stat();
/// If it `lists_packages`, only the first row below each header is a summary.
std::unique_ptr<LineFormat> turbostat(bool lists_packages);

}  // namespace joulemark::detail::inline import_folder
