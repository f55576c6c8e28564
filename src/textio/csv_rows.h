#pragma once

#include <functional>

#include "joulemark/report.h"
#include "textio/cells.h"
#include "textio/line_reader.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline textio_folder {

/// Streams a table that has a header and may hold users' text, with line breaks inside quotes.
class CsvRows {
 public:
  /// Finds the header: the first row with all of the `required` headings. Throws Error, with
  /// `expected` as the remedy, if there is none.
  CsvRows(const Path& path, const std::vector<std::string>& required, const std::string& expected);

  using Signature = std::function<bool(const std::vector<Heading>&)>;
  /// The table whose header is the first row that `fits`, if the file has one near its start.
  static std::optional<CsvRows> find(const Path& path, const Signature& fits);
  /// Fits a header with all of these headings.
  static Signature having(std::vector<std::string> names);

  [[nodiscard]] const Path& path() const { return path_; }
  /// The headings as they are written.
  [[nodiscard]] const std::vector<std::string>& titles() const { return titles_; }
  [[nodiscard]] const std::vector<Heading>& headings() const { return headings_; }
  /// A heading's position; past the last if there is no such heading.
  [[nodiscard]] std::size_t column(std::string_view name) const;
  [[nodiscard]] char separator() const { return separator_; }

  /// Moves to the next row that is not blank or a repeated header.
  bool next();
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] std::string_view cell(std::size_t position) const {
    return position < cells_.size() ? cells_[position] : std::string_view();
  }
  [[nodiscard]] std::string_view cell(std::string_view name) const {
    return column(name) < headings_.size() ? cell(column(name)) : std::string_view();
  }
  /// A cell of this row as a number from 0 to `most`, or nothing if it is empty. Throws Error, in
  /// which `what` says what was expected.
  [[nodiscard]] std::optional<double> amount(std::string_view content, std::string_view what,
                                             double most) const;
  /// As `next`, but it refuses a row with more cells than the header.
  bool next_fitting(const std::string& remedy);
  /// Whether the row has more cells than the header, counting empty ones at its end.
  [[nodiscard]] bool overlong() const { return width_ > header_width_; }

  /// For files that a program appends to: makes `next` pass over a last row that seems cut short.
  void skip_cut_row() { skips_cut_row_ = true; }
  /// A warning, if it did.
  [[nodiscard]] std::vector<Warning> damage() const;

  /// Reads the whole file to find the order in which a column's dates all fit. Nothing if some
  /// would be different dates in the other order, and that fits too.
  [[nodiscard]] std::optional<DateOrder> date_order(std::string_view name) const;
  /// Throws Error.
  [[nodiscard]] Timestamp time(std::string_view name, DateOrder order) const;
  /// An error about the present row.
  [[nodiscard]] Error refusal(const std::string& problem, const std::string& remedy) const;

 private:
  explicit CsvRows(const Path& path) : path_(path), lines_(path) {}
  bool find_header(const Signature& fits);
  [[nodiscard]] std::size_t width_of(std::string_view row) const;
  bool seems_cut();

  Path path_;
  LineReader lines_;
  char separator_ = ',';
  std::vector<Heading> headings_;
  std::vector<std::string> titles_;
  std::string row_;
  Cells cells_;
  std::size_t header_width_ = 0;
  std::size_t width_ = 0;
  bool skips_cut_row_ = false;
  bool cut_ = false;
  bool ended_in_decimals_ = false;  ///< Of the row before.
};

}  // namespace joulemark::detail::inline textio_folder
