#pragma once

#include "import/cells.h"
#include "import/line_reader.h"
#include "joulemark/error.h"

namespace joulemark::detail {

/// Streams a table that has a header and may hold users' text, with line breaks inside quotes.
class CsvRows {
 public:
  /// Finds the header: the first row with all of the `required` headings. Throws Error, with
  /// `expected` as the remedy, if there is none.
  CsvRows(const Path& path, const std::vector<std::string>& required, const std::string& expected);

  [[nodiscard]] const std::vector<Heading>& headings() const { return headings_; }
  /// The position of a required heading.
  [[nodiscard]] std::size_t column(std::string_view name) const;
  [[nodiscard]] char separator() const { return separator_; }

  /// Moves to the next row that is not blank or a repeated header.
  bool next();
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] std::string_view cell(std::size_t position) const {
    return position < cells_.size() ? cells_[position] : std::string_view();
  }
  /// An error about the present row.
  [[nodiscard]] Error refusal(const std::string& problem, const std::string& remedy) const;

 private:
  Path path_;
  LineReader lines_;
  char separator_ = ',';
  std::vector<Heading> headings_;
  std::string row_;
  Cells cells_;
};

}  // namespace joulemark::detail
