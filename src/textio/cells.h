#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The cells of a table, as programs write them and as spreadsheets save them again.
namespace joulemark::detail::inline textio_folder {

using Cells = std::vector<std::string_view>;

/// Whichever of comma, semicolon, tab and bar is most frequent outside quotes.
char separator_of(std::string_view line);

/// The same for a row of figures, in which commas may be decimal and spaces may separate.
char data_separator_of(std::string_view line);

/// Replaces `cells` with the line's, trimmed and without their outer quotes, up to the last one
/// that is not empty. Returns false if the line ends inside quotes. A space stands for any run of
/// blanks.
bool split_cells(std::string_view line, char separator, Cells& cells);

/// With ordinary spaces for the no-break ones, wide and narrow.
std::string plain_spaces(std::string_view words);

/// A cell's text, with doubled quotes made single.
std::string cell_text(std::string_view cell);

/// Whether it labels a row of totals, as spreadsheets end in.
bool is_summary(std::string_view cell);

/// A heading such as "Power.Draw [W]", as "power.draw" and "W".
struct Heading {
  std::string name;
  std::string unit;
};
Heading parse_heading(std::string_view cell);

/// A cell such as "56,38 W".
struct Number {
  double value = 0;
  std::string_view unit;
  /// As in "1,234", which was read as 1.234 but may mean a thousand times that.
  bool maybe_thousands = false;
};
std::optional<Number> parse_cell_number(std::string_view cell);

}  // namespace joulemark::detail::inline textio_folder
