#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/errors.h"

namespace joulemark::detail::inline base_folder {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string_view trim(std::string_view value) {
  const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!value.empty() && blank(value.front())) value.remove_prefix(1);
  while (!value.empty() && blank(value.back())) value.remove_suffix(1);
  return value;
}

std::string lower(std::string_view value) {
  std::string result(value);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

bool contains(std::string_view value, std::string_view part) {
  return value.find(part) != std::string_view::npos;
}

std::vector<std::string> split(std::string_view value, char separator) {
  std::vector<std::string> pieces;
  if (trim(value).empty()) return pieces;
  for (std::size_t start = 0; start <= value.size();) {
    const std::size_t end = std::min(value.find(separator, start), value.size());
    pieces.emplace_back(trim(value.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string field_of(std::string_view lines, std::string_view key) {
  constexpr std::string_view blanks = " \t";
  for (const std::string_view line : split(lines, '\n')) {
    if (line.substr(0, line.find_first_of(blanks)) != key) continue;
    const std::string_view rest = trim(line.substr(key.size()));
    return std::string(rest.substr(0, rest.find_first_of(blanks)));
  }
  return "";
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::to_string(fmt::join(pieces, separator));
}

std::string listed(std::vector<std::string> items, std::size_t most) {
  const std::string more = items.size() > most ? text(" and {} more", items.size() - most) : "";
  items.resize(std::min(items.size(), most));
  return join(items, ", ") + more;
}

std::optional<std::int64_t> parse_integer(std::string_view value, int base) {
  if (base == 16 && value.starts_with("0x")) value.remove_prefix(2);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number, base);
  if (error != std::errc{} || end != value.end()) return std::nullopt;
  return number;
}

std::optional<double> parse_number(std::string_view value) {
  double number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc{} || end != value.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

int parse_count(std::string_view value, std::string_view what, int least, int most) {
  if (const auto number = parse_integer(trim(value)))
    return check_count(*number, what, least, most);
  throw UsageError(text("{} is {}", what, in_quotes(value)),
                   text("Give a number from {} to {}", least, most));
}

int check_count(std::int64_t count, std::string_view what, int least, int most) {
  if (count >= least && count <= most) return static_cast<int>(count);
  throw UsageError(text("{} is '{}'", what, count),
                   text("Give a number from {} to {}", least, most));
}

double parse_percentage(std::string_view value, std::string_view what) {
  // A bare 0.05 or 5 could be meant either way.
  const auto percent = value.ends_with('%') || value == "0"
                           ? parse_number(trim(value.substr(0, value.rfind('%'))))
                           : std::nullopt;
  if (percent && *percent >= 0) return *percent / 100;
  throw UsageError(text("{} is {}", what, in_quotes(value)),
                   "Give a percentage with its sign, such as 5%");
}

std::optional<int> number_after(std::string_view value, std::string_view prefix) {
  if (!value.starts_with(prefix)) return std::nullopt;
  const auto number = parse_integer(value.substr(prefix.size()));
  if (!number || *number < 0 || *number > 1'000'000) return std::nullopt;
  return static_cast<int>(*number);
}

std::string_view cut_to(std::string_view value, std::size_t most) {
  const auto continues = [&](std::size_t at) { return (value[at] & 0xC0) == 0x80; };
  for (int back = 0; back < 3 && most > 0 && most < value.size() && continues(most); ++back) --most;
  return value.substr(0, most);
}

std::string printable(std::string_view value) {
  std::string result;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const auto byte = [&](std::size_t ahead) -> unsigned {
      return i + ahead < value.size() ? static_cast<unsigned char>(value[i + ahead]) : 0;
    };
    const unsigned code =
        byte(0) == 0xE2 ? 0x2000 | (byte(1) & 0x3FU) << 6U | (byte(2) & 0x3FU) : 0;
    if (byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) < 0xA0) {  // C1 controls, in UTF-8.
      result += text("\\x{:02x}", byte(1));
      ++i;
    } else if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ||
               code == 0x200E || code == 0x200F) {  // These break or reorder the line.
      result += text("\\u{:04x}", code);
      i += 2;
    } else if (byte(0) == '\n') {
      result += "\\n";
    } else if (byte(0) < 0x20 || byte(0) == 0x7F) {
      result += text("\\x{:02x}", byte(0));
    } else {
      result += value[i];
    }
  }
  return result;
}

std::string in_quotes(std::string_view value) {
  constexpr std::size_t longest = 200;
  return "'" + printable(cut_to(value, longest)) + (value.size() > longest ? "...'" : "'");
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

}  // namespace joulemark::detail::inline base_folder
