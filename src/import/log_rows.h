#pragma once

#include "import/log_layout.h"
#include "textio/line_reader.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {

/// The whole rows of a table that has its newest first.
struct ReversedRows {
  std::vector<std::pair<std::string, std::size_t>>
      lines;  ///< With their numbers, in the order of time.
  std::size_t skipped = 0;
  std::string first_problem;
};

/// A log with all that is needed to read its rows the same way each time.
struct LogFile {
  Path path;
  std::uintmax_t size = 0;
  LogLayout layout;
  Nanos origin{};  ///< These two are for a log without times.
  Nanos interval{};
  std::optional<int> turns;  ///< How many GPUs take turns, if no column tells them apart.
  DateOrder order = DateOrder::month_first;
  ReversedRows reversed;
};

/// A cell of power or energy.
struct LoggedAmount {
  enum class Kind : std::uint8_t { stated, bare, empty, missing, ambiguous, other_unit };

  Kind kind = Kind::empty;  ///< `missing` is for a cell such as "[N/A]", and `bare` lacks a unit.
  double value = 0;         ///< In watts or joules, if it is `stated`.

  [[nodiscard]] bool ok() const { return kind <= Kind::bare; }
};

/// Streams the rows that are whole, and counts those that are not.
class LogRows {
 public:
  explicit LogRows(const LogFile& file);

  /// Moves to the next whole row. Blank rows and repeated headers are passed over.
  bool next();

  /// Zero in a log without times, and since the first row in one without dates.
  [[nodiscard]] const Timestamp& time() const { return time_; }
  /// Whether the times are numbers whose unit nothing states.
  [[nodiscard]] bool has_bare_time() const;
  /// Empty for a column that the log lacks.
  [[nodiscard]] std::string_view cell(std::optional<std::size_t> position) const {
    return position && *position < cells_.size() ? cells_[*position] : std::string_view();
  }
  [[nodiscard]] LoggedAmount amount(const EnergyColumn& column) const;
  /// In the quantity's own unit; nothing for a cell such as "[N/A]".
  [[nodiscard]] std::optional<double> status(Quantity quantity, const LogColumn& column) const;
  /// These two are known if the row states them plainly.
  [[nodiscard]] std::optional<Watts> limit() const;
  [[nodiscard]] std::optional<Nanos> span() const;

  [[nodiscard]] std::string_view line() const { return line_; }
  [[nodiscard]] std::size_t line_number() const { return line_number_; }
  [[nodiscard]] std::size_t skipped() const { return skipped_; }
  /// Which line was skipped first, and why.
  [[nodiscard]] const std::string& first_problem() const { return first_problem_; }

 private:
  /// These two fill `cells_`. They return false for a line that holds no readings.
  bool split(std::string_view line);
  bool take(Fields fields);
  bool accept();
  void skip(const std::string& why);
  /// Empty if the row is whole.
  std::string problem();
  bool read_time();
  [[nodiscard]] bool has_figure() const;
  [[nodiscard]] bool keeps_columns() const;
  [[nodiscard]] bool is_cut_inside_figure() const;

  const LogFile& file_;
  LineReader lines_;
  std::string_view line_;
  std::size_t line_number_ = 0;
  std::size_t next_reversed_ = 0;
  std::unique_ptr<LineFormat> format_;
  Fields fields_;
  Cells cells_;
  Timestamp time_;
  std::string date_and_time_;
  std::optional<Nanos> time_of_day_;  ///< Of the row before, in a log without dates.
  std::string previous_figure_;       ///< In the last column of energy.
  std::size_t last_header_ = 0;       ///< Its line.
  std::size_t skipped_ = 0;
  std::string first_problem_;
};

}  // namespace joulemark::detail::inline import_folder
