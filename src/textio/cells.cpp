#include "textio/cells.h"

#include <algorithm>

#include "base/text.h"

namespace joulemark::detail::inline textio_folder {
namespace {

constexpr std::string_view no_break_space = "\xC2\xA0";
constexpr std::string_view narrow_space = "\xE2\x80\xAF";

/// Nearly every cell has at most a space before it, and nothing after.
inline std::string_view trim_wide(std::string_view cell) {
  const auto plain = [](char c) { return c > ' ' && c <= '~'; };
  if (cell.starts_with(' ')) cell.remove_prefix(1);
  if (cell.empty() || (plain(cell.front()) && plain(cell.back()))) return cell;
  for (cell = trim(cell); cell.starts_with(no_break_space);) cell = trim(cell.substr(2));
  while (cell.ends_with(no_break_space)) cell = trim(cell.substr(0, cell.size() - 2));
  return cell;
}

void split_words(std::string_view line, Cells& cells) {
  for (std::size_t start = 0; (start = line.find_first_not_of(" \t", start)) < line.size();) {
    start +=
        cells.emplace_back(line.substr(start, line.find_first_of(" \t", start) - start)).size();
  }
}

/// Takes cells of plain characters with at most a space before them, as nearly all rows have, up to
/// the first other one. Returns where that starts, or a position past the end.
std::size_t split_plain_cells(std::string_view line, char separator, Cells& cells) {
  const auto plain = [](char c) { return c > '"' && c <= '~'; };
  for (std::size_t start = 0;;) {
    const std::size_t first = start + (start < line.size() && line[start] == ' ' ? 1 : 0);
    if (first >= line.size() || !plain(line[first]) || line[first] == separator) return start;
    const std::size_t end = std::min(line.find(separator, first), line.size());
    if (!plain(line[end - 1])) return start;
    cells.emplace_back(line.data() + first, end - first);
    start = end + 1;
  }
}

/// Reads "56", "56.38" and "56.38 W", which are nearly all of a log's figures, quickly.
inline std::optional<Number> plain_number(std::string_view cell) {
  constexpr std::size_t exact_digits = 15;
  std::int64_t digits = 0;
  std::int64_t divisor = 0;
  std::size_t length = 0;
  for (; length < std::min(cell.size(), exact_digits); ++length) {
    const char c = cell[length];
    if (c >= '0' && c <= '9') {
      digits = digits * 10 + (c - '0');
      divisor *= 10;
    } else if (c == '.' && divisor == 0 && length > 0) {
      divisor = 1;
    } else {
      break;
    }
  }
  std::string_view unit = cell.substr(length);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const auto is_symbol = [](char c) { return c == '%' || (c >= 'A' && c <= 'z'); };
  if (length == 0 || !std::ranges::all_of(unit, is_symbol)) return std::nullopt;
  const auto whole = static_cast<double>(digits);
  return Number{divisor > 1 ? whole / static_cast<double>(divisor) : whole, unit};
}

}  // namespace

char separator_of(std::string_view line) {
  char best = ',';
  std::size_t most = 0;
  Cells cells;
  for (const char candidate : {',', ';', '\t', '|'}) {
    split_cells(line, candidate, cells);
    if (cells.size() <= most) continue;
    most = cells.size();
    best = candidate;
  }
  return best;
}

char data_separator_of(std::string_view line) {
  Cells cells;
  for (const char candidate : {';', '\t', '|'}) {
    split_cells(line, candidate, cells);
    if (cells.size() > 1 || trim(line).ends_with(candidate)) return candidate;
  }
  split_cells(line, ',', cells);
  // As in "36,40 W".
  if (cells.size() == 2 && !contains(line, ", ") && parse_integer(cells[0]) > 0 &&
      cells[1].find_first_not_of("0123456789") <= 2 && lower(cells[1]).ends_with('w') &&
      !contains(line, "."))
    return ';';
  if (cells.size() > 1) return ',';
  split_cells(line, ' ', cells);
  return cells.size() > 2 && !trim(line).ends_with(',') ? ' ' : ',';
}

bool split_cells(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  if (separator == ' ') {
    split_words(line, cells);
    return true;
  }
  bool closed = true;
  for (std::size_t start = split_plain_cells(line, separator, cells); start <= line.size();) {
    std::size_t end = start;
    while (end < line.size() && line[end] == ' ') ++end;
    const bool in_quotes = end < line.size() && line[end] == '"';
    closed = true;
    if (in_quotes) {
      for (; end < line.size() && (!closed || line[end] != separator); ++end) {
        if (line[end] == '"') closed = !closed;
      }
    }
    while (end < line.size() && line[end] != separator) ++end;
    std::string_view cell = trim_wide(line.substr(start, end - start));
    if (in_quotes && cell.size() >= 2 && cell.ends_with('"')) {
      cell = trim_wide(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
    start = end + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return closed;
}

std::string plain_spaces(std::string_view words) {
  std::string plain;
  for (const char c : words) {
    plain += c;
    for (const std::string_view space : {no_break_space, narrow_space}) {
      if (c == space.back() && plain.ends_with(space))
        plain.replace(plain.size() - space.size(), space.size(), " ");
    }
  }
  return plain;
}

std::string cell_text(std::string_view cell) {
  std::string result;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    result += cell[i];
    if (cell.substr(i).starts_with("\"\"")) ++i;
  }
  return result;
}

bool is_summary(std::string_view cell) {
  if (cell.empty() || cell.front() <= '9') return false;
  const std::string word = lower(cell);
  return word == "total" || word == "sum" || word == "average" || word == "mean";
}

Heading parse_heading(std::string_view cell) {
  if (cell.starts_with('#')) cell.remove_prefix(1);
  const std::size_t open = cell.find_first_of("[(");
  Heading heading{lower(plain_spaces(trim_wide(cell.substr(0, open))))};
  std::ranges::replace_if(
      heading.name, [](char c) { return c == '_' || c == ' ' || c == '-'; }, '.');
  if (open != std::string_view::npos) {
    heading.unit = trim(cell.substr(open + 1, cell.find_first_of("])") - open - 1));
  }
  return heading;
}

namespace {

[[gnu::noinline]] std::optional<Number> any_number(std::string_view cell) {
  if (cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  const std::size_t length = cell.find_last_of("0123456789") + 1;
  const std::string_view number = cell.substr(0, length);
  Number result{.unit = trim_wide(cell.substr(length))};
  if (const auto plain = parse_number(number)) {
    result.value = *plain;
    return result;
  }
  // Of two kinds of mark, the later one is the decimal point. One that repeats groups thousands.
  const std::size_t last = number.find_last_of(".,");
  const bool has_point =
      last != std::string_view::npos && std::ranges::count(number, number[last]) == 1;
  std::string digits;
  for (std::size_t i = 0; i < number.size(); ++i) {
    const char c = number[i];
    if (has_point && i == last) {
      digits += '.';
    } else if (!contains(".,' ", {&c, 1}) && !contains(no_break_space, {&c, 1}) &&
               !contains(narrow_space, {&c, 1})) {
      digits += c;
    }
  }
  const auto value = parse_number(digits);
  if (!value) return std::nullopt;
  result.value = *value;
  result.maybe_thousands = has_point && digits.size() == number.size() && length - last == 4 &&
                           last >= 1 && last <= 3 && number.front() != '0';
  return result;
}

}  // namespace

std::optional<Number> parse_cell_number(std::string_view cell) {
  std::optional<Number> number = plain_number(cell);
  if (!number) number = any_number(cell);
  return number;
}

}  // namespace joulemark::detail::inline textio_folder
