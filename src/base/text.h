#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace joulemark::detail::inline base_folder {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with its machinery compiled once and not in every file.
template <class... Values>
std::string text(fmt::format_string<const Values&...> pattern, const Values&... values) {
#if FMT_VERSION >= 100000
  return format_arguments(pattern.get(), fmt::make_format_args(values...));
#else
  return format_arguments(pattern, fmt::make_format_args(values...));
#endif
}

std::string_view trim(std::string_view value);
std::string lower(std::string_view value);
bool contains(std::string_view value, std::string_view part);
/// The trimmed pieces between separators, empty ones included. Empty input has none.
std::vector<std::string> split(std::string_view value, char separator);
/// The word after `key`, on the first line that starts with that word. Empty if there is none.
std::string field_of(std::string_view lines, std::string_view key);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// With commas between them, and past the first `most`, only how many more there are.
std::string listed(std::vector<std::string> items, std::size_t most = 20);

/// Numbers that fill the whole of `value`, whatever the locale. Never infinite or NaN.
std::optional<std::int64_t> parse_integer(std::string_view value, int base = 10);
std::optional<double> parse_number(std::string_view value);
/// A whole number within a range. `what` names the option in the UsageError.
int parse_count(std::string_view value, std::string_view what, int least, int most);
int check_count(std::int64_t count, std::string_view what, int least, int most);
/// "5%" is 0.05. `what` names the option in the UsageError.
double parse_percentage(std::string_view value, std::string_view what);
/// The N of "<prefix>N", for N from 0 to a million.
std::optional<int> number_after(std::string_view value, std::string_view prefix);

/// At most that many bytes, without splitting a character.
std::string_view cut_to(std::string_view value, std::size_t most);
/// With U+FFFD in place of bytes that are not UTF-8.
std::string valid_utf8(std::string_view value);
/// Users' text made safe for a terminal: control characters become escapes.
std::string printable(std::string_view value);
/// `printable`, shortened and in quotes, for messages.
std::string in_quotes(std::string_view value);

/// The variable's value, or nothing if it is unset. Set and empty is a value.
std::optional<std::string> environment(const char* name);

}  // namespace joulemark::detail::inline base_folder
