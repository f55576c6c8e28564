#include "report/style.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline report_folder {
namespace {

std::size_t columns_of(std::string_view cell) {
  const auto starts_character = [](char c) { return (static_cast<unsigned>(c) & 0xC0U) != 0x80U; };
  return std::ranges::count_if(cell, starts_character);
}

}  // namespace

EnergyUnit parse_unit(std::string_view name) {
  for (const EnergyUnit unit : {EnergyUnit{}, {"Wh", {3600}}, {"kWh", {3.6e6}}}) {
    if (lower(unit.symbol) == lower(trim(name))) return unit;
  }
  throw UsageError(text("{} is not a unit of energy", in_quotes(name)), "Use J, Wh or kWh");
}

std::string number_text(double value) {
  if (std::abs(value) < 1e-13) return "0";
  // The factor keeps a value that rounds up to ten from gaining a digit.
  const double magnitude = std::floor(std::log10(std::abs(value) * 1.00005));
  return text("{:.{}f}", value, static_cast<int>(std::clamp(3 - magnitude, 0.0, 15.0)));
}

std::string Style::energy(std::optional<Joules> joules, bool estimated) const {
  if (!joules) return "-";
  return text("{}{} {}", estimated ? "~" : "", number_text(*joules / unit.size), unit.symbol);
}

std::string Style::band(const Band& band) const {
  return text("{} to {}", number_text(band.low / unit.size), energy(band.high));
}

std::string Style::bold(const std::string& words) const {
  return color ? "\x1b[1m" + words + "\x1b[0m" : words;
}

std::string Style::caution(const std::string& words) const {
  return color ? "\x1b[33m" + words + "\x1b[0m" : words;
}

std::string power_text(std::optional<Watts> watts, bool estimated) {
  return watts ? text("{}{} W", estimated ? "~" : "", number_text(watts->value)) : "-";
}

std::string bytes_text(double bytes) {
  return bytes < 0x1p30 ? text("{:.0f} MiB", bytes / 0x1p20) : text("{:.1f} GiB", bytes / 0x1p30);
}

std::vector<std::string> table_lines(std::vector<Row> rows, std::string_view alignment) {
  // One very long cell overflows its column, and does not pad every other row.
  constexpr std::size_t widest = 60;
  std::vector<std::size_t> widths(alignment.size());
  for (std::size_t i = rows.size(); i-- > 0;) {
    rows[i].resize(widths.size());
    for (std::size_t column = 0; column < widths.size(); ++column) {
      rows[i][column] = printable(rows[i][column]);
      if (i == 0 && rows.size() > 1 && widths[column] == 0) continue;
      widths[column] = std::clamp(columns_of(rows[i][column]), widths[column], widest);
    }
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - std::min(widths[column], columns_of(row[column])),
                                ' ');
      line += alignment[column] == 'r' ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::string table_text(Table table) {
  std::string out;
  for (const std::string& line : table_lines(std::move(table.rows), table.alignment))
    out += "  " + line + "\n";
  return out;
}

std::string warnings_text(const std::vector<Warning>& warnings, const Style& style) {
  std::string out = warnings.empty() ? "" : "\n";
  for (const Warning& warning : warnings) {
    out += text("  {} {}\n", style.caution("warning:"), wrapped(warning.message, "           "));
  }
  return out;
}

std::string wrapped(const std::string& sentence, std::string_view indent) {
  const std::size_t room = 100 - indent.size();
  std::string result;
  std::size_t used = 0;
  for (const std::string& word : split(printable(sentence), ' ')) {
    if (used > 0 && used + 1 + word.size() > room) {
      result += text("\n{}", indent);
      used = 0;
    } else if (used > 0) {
      result += ' ';
      ++used;
    }
    result += word;
    used += word.size();
  }
  return result;
}

}  // namespace joulemark::detail::inline report_folder
