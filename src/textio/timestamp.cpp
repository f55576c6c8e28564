#include "textio/timestamp.h"

#include <algorithm>
#include <array>
#include <clocale>
#include <cstring>
#include <ctime>

#include "base/text.h"
#include "textio/cells.h"

namespace joulemark::detail::inline textio_folder {
namespace {

constexpr std::string_view digits = "0123456789";

/// Removes from the front of `rest` what the format matches, whatever the program's locale.
bool take(std::string& rest, const char* format, std::tm& fields) {
  static auto* const plain = newlocale(LC_ALL_MASK, "C", nullptr);
  const char* end = strptime_l(rest.c_str(), format, &fields, plain);
  if (end != nullptr) rest.erase(0, end - rest.c_str());
  return end != nullptr;
}

/// Removes a decimal point or comma and the digits after it, if it starts with one.
template <class Text>
Nanos take_fraction(Text& rest) {
  if (!rest.starts_with('.') && !rest.starts_with(',')) return 0ns;
  std::size_t end = 1;
  Nanos fraction{};
  for (Nanos unit = 100ms; end < rest.size() && rest[end] >= '0' && rest[end] <= '9'; unit /= 10)
    fraction += (rest[end++] - '0') * unit;
  rest = rest.substr(end);
  return fraction;
}

std::optional<Nanos> take_offset(std::string& rest) {
  const int sign = rest.starts_with('-') ? -1 : 1;
  if (sign < 0 || rest.starts_with('+')) rest.erase(0, 1);
  std::tm fields{};
  const std::size_t length = std::min(rest.find_first_not_of(digits), rest.size());
  const bool taken = length == 4
                         ? take(rest, "%H%M", fields)
                         : length <= 2 && (take(rest, "%H:%M", fields) || take(rest, "%H", fields));
  if (!taken || fields.tm_hour > 14) return std::nullopt;
  return sign * (fields.tm_hour * 1h + fields.tm_min * 1min);
}

std::optional<Nanos> parse_epoch(std::string_view cell, std::optional<Nanos> stated) {
  const std::string_view front = cell.substr(0, cell.find_first_not_of(digits));
  const auto whole = parse_integer(front);
  std::string rest(cell.substr(front.size()));
  const Nanos fraction = take_fraction(rest);
  if (!whole) return std::nullopt;
  if (!rest.empty()) {
    // Programs write small times such as 1e-05. A Unix time in that form has lost its digits,
    // unless it has a dozen, as NumPy writes it.
    const auto number = parse_number(cell);
    if (number > 1e8 && number < 4e18 && cell.size() > 16)
      return parse_epoch(text("{:.6f}", number.value_or(0)), stated);
    return number && *number < 1e8
               ? std::optional(
                     nanos(std::min(Seconds(stated.value_or(1s)) * *number, Seconds(latest_time))))
               : std::nullopt;
  }
  std::int64_t unit = stated.value_or(1s).count();
  while (!stated && unit > 1 && *whole > latest_time.count() / unit) unit /= 1000;
  if (*whole > latest_time.count() / unit) return std::nullopt;
  const Nanos time =
      Nanos(*whole * unit) +
      (unit > 1'000'000'000 ? fraction * (unit / 1'000'000'000) : fraction * unit / 1'000'000'000);
  return time <= latest_time ? std::optional(time) : std::nullopt;
}

/// A cell that has a time of day, taken apart.
struct Pieces {
  Nanos time{};
  std::optional<Nanos> zone;
  std::string numbers;       ///< Those of the date, each with a space after it.
  bool dotted = false;       ///< A dot follows one of them.
  std::optional<int> month;  ///< If it is named. January is 0.

  /// Words such as the day of the week and the name of a zone mean nothing.
  void add_word(std::string word) {
    if (word == "pm" && time < 12h) time += 12h;
    if (word == "am" && time >= 12h) time -= 12h;
    if (word == "z" || word == "utc" || word == "gmt") zone = 0ns;
    if (std::tm fields{}; take(word, "%b", fields)) month = fields.tm_mon;
  }

  /// Takes what stands before the time, or after it, where a sign begins an offset.
  bool add(std::string rest, bool after) {
    while (!rest.empty()) {
      const std::size_t number = rest.find_first_not_of(digits);
      const std::size_t word = rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
      if (after && contains("+-", rest.substr(0, 1))) {
        zone = take_offset(rest);
        if (!zone) return false;
      } else if (rest.starts_with("a.m.") || rest.starts_with("p.m.")) {
        rest.erase(1, 1);
      } else {
        if (number > 0) numbers += rest.substr(0, number) + " ";
        dotted = dotted || (number > 0 && number == rest.find('.'));
        if (word > 0) add_word(rest.substr(0, word));
        if (number == 0 && word == 0 && !contains(" /-.,_", rest.substr(0, 1))) return false;
        rest.erase(0, std::max<std::size_t>({number, word, 1}));
      }
    }
    return true;
  }
};

std::optional<Pieces> pieces_of(std::string_view given) {
  if (given.size() > 100) return std::nullopt;
  const std::string cell = plain_spaces(given);
  const std::size_t start = cell.substr(0, cell.find(':')).find_last_not_of(digits) + 1;
  std::string rest = lower(cell.substr(start));
  std::tm fields{};
  if (take(rest, "24:%M:%S", fields) || take(rest, "24:%M", fields)) {
    fields.tm_hour = 24;
  } else if (!take(rest, "%H:%M:%S", fields) && !take(rest, "%H:%M", fields)) {
    return std::nullopt;
  }
  Pieces pieces{fields.tm_hour * 1h + fields.tm_min * 1min + fields.tm_sec * 1s +
                take_fraction(rest)};
  const bool whole = pieces.add(lower(cell.substr(0, start)), false) && pieces.add(rest, true);
  return whole ? std::optional(pieces) : std::nullopt;
}

std::optional<Nanos> midnight(int year, int month, int day) {
  if (year < 1970 || year > 2095 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional<Nanos>(std::chrono::sys_days(date).time_since_epoch())
                   : std::nullopt;
}

constexpr std::string_view usual_shape = "0000?00?00?00:00:00";

std::optional<Nanos> usual_second(std::string_view cell) {
  if (!contains("/-", cell.substr(4, 1)) || cell[7] != cell[4] ||
      !contains(" T", cell.substr(10, 1)))
    return std::nullopt;
  bool fits = true;
  for (std::size_t i = 0; i < usual_shape.size(); ++i)
    fits &= usual_shape[i] == '?' ||
            static_cast<unsigned char>(cell[i] - usual_shape[i]) <= (usual_shape[i] == '0' ? 9 : 0);
  const auto pair = [&](std::size_t at) { return (cell[at] - '0') * 10 + (cell[at + 1] - '0'); };
  const auto day = fits ? midnight(pair(0) * 100 + pair(2), pair(5), pair(8)) : std::nullopt;
  if (!day || pair(11) > 23 || pair(14) > 59 || pair(17) > 59) return std::nullopt;
  return *day + pair(11) * 1h + pair(14) * 1min + pair(17) * 1s;
}

/// Reads "2023/07/14 10:10:26.905" and "2023-07-14T10:10:26Z", which logs have by the million,
/// many times faster than `strptime` does.
std::optional<Timestamp> usual_time(std::string_view cell) {
  if (cell.size() < usual_shape.size()) return std::nullopt;
  // Most rows are in the same second as the one before.
  thread_local std::array<char, usual_shape.size()> known{};
  thread_local std::optional<Nanos> second;
  if (std::memcmp(known.data(), cell.data(), known.size()) != 0) {
    std::memcpy(known.data(), cell.data(), known.size());
    second = usual_second(cell);
  }
  cell.remove_prefix(usual_shape.size());
  const Nanos fraction = take_fraction(cell);
  if (!second || (!cell.empty() && cell != "Z" && cell != "+00:00")) return std::nullopt;
  return Timestamp{.time = *second + fraction, .local = cell.empty()};
}

}  // namespace

std::optional<Timestamp> parse_date_or_time(std::string_view cell, DateOrder order,
                                            std::optional<Nanos> unit) {
  const auto time = parse_timestamp(cell, order, unit);
  return time || contains(cell, ":") ? time : parse_timestamp(std::string(cell) + " 00:00", order);
}

std::optional<Nanos> parse_time_of_day(std::string_view cell) {
  // A spreadsheet shortens a time to "40:21.2". Without decimals, that may be hours and minutes.
  const auto colons = std::ranges::count(cell, ':');
  const bool shortened = colons == 1 && cell.find_first_of(".,") < cell.size();
  if (!shortened && colons != 2) return std::nullopt;
  const auto found = pieces_of(text("{}{}", shortened ? "0:" : "", cell));
  // syslog and `ts` write "Mar 14 10:00:00".
  return found && std::ranges::count(found->numbers, ' ') == (found->month ? 1 : 0)
             ? std::optional(found->time)
             : std::nullopt;
}

std::optional<Nanos> parse_utc_offset(std::string_view words) {
  std::string rest(words);
  const auto offset = take_offset(rest);
  return rest.empty() ? offset : std::nullopt;
}

std::optional<Timestamp> parse_timestamp(std::string_view cell, DateOrder order,
                                         std::optional<Nanos> unit) {
  if (const auto time = usual_time(cell)) return time;
  // As in 2024-03-14_12-00-00, or 20240314120000, which as a Unix time would be in 1970 or in 2611.
  if (!unit && cell.size() >= 14 && cell.starts_with("20") &&
      cell.find_first_not_of("0123456789-_T ") == std::string_view::npos) {
    std::string bare(cell);
    std::erase_if(bare, [](char c) { return digits.find(c) == std::string_view::npos; });
    if (bare.size() == 14)
      return parse_timestamp(text("{} {}:{}:{}", bare.substr(0, 8), bare.substr(8, 2),
                                  bare.substr(10, 2), bare.substr(12)),
                             order);
  }
  if (cell.find(':') == std::string_view::npos) {
    const auto time = parse_epoch(cell, unit);
    return time ? std::optional(Timestamp{*time}) : std::nullopt;
  }
  auto found = pieces_of(cell);
  if (!found) return std::nullopt;
  const std::size_t first_length = found->numbers.find(' ');
  const bool year_first = first_length == 4 || first_length == 8;
  const bool order_matters = !year_first && !found->month && !found->dotted;
  const char* format = year_first ? "%Y %m %d " : "%d %m %Y ";
  if (order_matters && order == DateOrder::month_first) format = "%m %d %Y ";
  if (found->month) format = year_first ? "%Y %d " : "%d %Y ";
  // A space in a format also matches nothing, so the numbers are counted first.
  const int count = first_length == 8 ? 1 : 3 - static_cast<int>(found->month.has_value());
  std::tm fields{.tm_mon = found->month.value_or(0)};
  if (std::ranges::count(found->numbers, ' ') != count || !take(found->numbers, format, fields) ||
      !found->numbers.empty())
    return std::nullopt;
  const int year = fields.tm_year + 1900;
  const auto day = midnight(year < 100 ? year + 2000 : year, fields.tm_mon + 1, fields.tm_mday);
  const Nanos time = day.value_or(0ns) + found->time - found->zone.value_or(0ns);
  return day && time >= 0ns ? std::optional(Timestamp{time, order_matters, !found->zone})
                            : std::nullopt;
}

}  // namespace joulemark::detail::inline textio_folder
