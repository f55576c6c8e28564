#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "joulemark/report.h"

// How figures and tables look to people.
namespace joulemark::detail::inline report_folder {

struct EnergyUnit {
  std::string_view symbol = "J";
  Joules size{1};
};

/// Reads J, Wh or kWh, in any letter case. Throws UsageError.
EnergyUnit parse_unit(std::string_view name);

struct Style {
  EnergyUnit unit;
  bool color = false;

  /// Estimates get a leading "~", and unknown figures are a dash.
  [[nodiscard]] std::string energy(std::optional<Joules> joules, bool estimated = false) const;
  [[nodiscard]] std::string band(const Band& band) const;
  [[nodiscard]] std::string bold(const std::string& words) const;
  [[nodiscard]] std::string caution(const std::string& words) const;
};

/// Four significant digits or all whole ones, with no exponent.
std::string number_text(double value);
std::string power_text(std::optional<Watts> watts, bool estimated = false);
std::string bytes_text(double bytes);

using Row = std::vector<std::string>;

/// Lines of aligned cells. `alignment` has an 'l' or an 'r' for each column. Cells are made
/// printable, and columns that are empty below the first row are left out.
std::vector<std::string> table_lines(std::vector<Row> rows, std::string_view alignment);

/// The first row holds the headings.
struct Table {
  std::vector<Row> rows;
  std::string alignment;
};
/// Its lines, each indented and ended.
std::string table_text(Table table);

/// The `most` positions with the greatest keys, in ascending order. Of equals, the first stay.
template <class Position, class Key>
std::vector<Position> greatest(std::vector<Position> positions, std::size_t most, Key key) {
  std::ranges::stable_sort(positions, std::greater{}, key);
  positions.resize(std::min(positions.size(), most));
  std::ranges::sort(positions);
  return positions;
}
/// A paragraph for each, after a blank line.
std::string warnings_text(const std::vector<Warning>& warnings, const Style& style);

/// Breaks a sentence into lines of about 100 columns; all but the first start with `indent`.
std::string wrapped(const std::string& sentence, std::string_view indent);

}  // namespace joulemark::detail::inline report_folder
