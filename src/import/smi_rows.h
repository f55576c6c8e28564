#pragma once

#include "import/smi_columns.h"
#include "import/smi_table.h"
#include "textio/line_reader.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {

/// A log with all that is needed to read its rows the same way each time.
struct SmiFile {
  Path path;
  std::uintmax_t size = 0;
  SmiLayout layout;
  Nanos origin{};  ///< When it begins, if it has no times.
  DateOrder order = DateOrder::month_first;
};

/// Streams the rows that are whole, and counts those that are not.
class SmiRows {
 public:
  explicit SmiRows(const SmiFile& file) : file_(file), lines_(file.path, file.size) {}

  /// Moves to the next whole row. Blank rows and repeated headers are passed over.
  bool next();

  /// Zero in a log without times, and since the first row in one without dates.
  [[nodiscard]] const Timestamp& time() const { return time_; }
  /// Empty for a column that the log lacks.
  [[nodiscard]] std::string_view cell(std::optional<std::size_t> position) const;
  /// In the quantity's own unit; nothing for a cell such as "[N/A]". Throws Error if ambiguous.
  [[nodiscard]] std::optional<double> value(Quantity quantity, const SmiColumn& column) const;
  /// The power limit, if the row states one plainly.
  [[nodiscard]] std::optional<Watts> limit() const;

  [[nodiscard]] std::size_t line_number() const { return lines_.number(); }
  [[nodiscard]] std::size_t skipped() const { return skipped_; }
  /// Which line was skipped first, and why.
  [[nodiscard]] const std::string& first_problem() const { return first_problem_; }

 private:
  /// Fills `cells_`. False for a line that holds no readings.
  bool split(std::string_view line);
  /// Empty if the row is whole.
  std::string problem();
  bool read_time();
  [[nodiscard]] bool cut_inside_power() const;

  const SmiFile& file_;
  LineReader lines_;
  Cells cells_;
  SmiTable table_;
  Timestamp time_;
  std::string date_and_time_;
  std::optional<Nanos> time_of_day_;  ///< Of the row before, in a log without dates.
  std::string previous_power_;
  std::size_t skipped_ = 0;
  std::string first_problem_;
};

}  // namespace joulemark::detail::inline import_folder
