#include "textio/timestamp.h"

#include <algorithm>
#include <array>
#include <clocale>
#include <ctime>

#include "base/text.h"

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
Nanos take_fraction(std::string& rest) {
  if (!rest.starts_with('.') && !rest.starts_with(',')) return 0ns;
  std::size_t end = 1;
  Nanos fraction{};
  for (Nanos unit = 100ms; rest[end] >= '0' && rest[end] <= '9'; unit /= 10)
    fraction += (rest[end++] - '0') * unit;
  rest.erase(0, end);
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

std::optional<Nanos> parse_epoch(std::string_view cell) {
  const std::string_view front = cell.substr(0, cell.find_first_not_of(digits));
  const auto whole = parse_integer(front);
  std::string rest(cell.substr(front.size()));
  const Nanos fraction = take_fraction(rest);
  if (!whole) return std::nullopt;
  if (!rest.empty()) {
    // Programs write small times such as 1e-05. A Unix time in that form has lost its digits.
    const auto number = parse_number(cell);
    return number && *number < 1e8 ? std::optional(nanos(Seconds(*number))) : std::nullopt;
  }
  std::int64_t unit = 1'000'000'000;
  while (unit > 1 && *whole > latest_time.count() / unit) unit /= 1000;
  const Nanos time = Nanos(*whole * unit) + fraction * unit / 1'000'000'000;
  return time <= latest_time ? std::optional(time) : std::nullopt;
}

struct TimeOfDay {
  Nanos time{};
  std::optional<Nanos> zone;
  std::string date;  ///< What stood before and after it.
};

std::optional<TimeOfDay> time_of_day_in(std::string_view cell) {
  const std::size_t start = cell.substr(0, cell.find(':')).find_last_not_of(digits) + 1;
  std::string rest = lower(cell.substr(start));
  std::tm fields{};
  if (!take(rest, "%H:%M:%S", fields) && !take(rest, "%H:%M", fields)) return std::nullopt;
  TimeOfDay found{fields.tm_hour * 1h + fields.tm_min * 1min + fields.tm_sec * 1s +
                  take_fraction(rest)};
  if (take(rest, " pm", fields) && found.time < 12h) found.time += 12h;
  if (take(rest, " am", fields) && found.time >= 12h) found.time -= 12h;
  if (take(rest, " z", fields) || take(rest, " utc", fields) || take(rest, " gmt", fields))
    found.zone = 0ns;
  rest = trim(rest);
  if ((rest.starts_with('+') || rest.starts_with('-')) && !(found.zone = take_offset(rest)))
    return std::nullopt;
  found.date = lower(cell.substr(0, start)) + " " + rest;
  return found;
}

/// Its numbers and the name of its month, with spaces between them. Words such as the day of the
/// week and the name of a zone are dropped.
std::string bare_date(std::string rest) {
  std::string bare;
  for (std::tm fields{}; !rest.empty();) {
    const bool word = rest.front() >= 'a' && rest.front() <= 'z';
    const std::string piece =
        rest.substr(0, word ? rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz") : 1);
    rest.erase(0, piece.size());
    if (std::string name = piece; word && take(name, "%b", fields)) bare += piece.substr(0, 3);
    bare += word || contains("/-.,_", piece) ? " " : piece;
  }
  return std::string(trim(bare));
}

std::optional<Nanos> midnight(int year, int month, int day) {
  if (year < 1970 || year > 2095 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional<Nanos>(std::chrono::sys_days(date).time_since_epoch())
                   : std::nullopt;
}

/// Reads "2023/07/14 10:10:26.905" and "2023-07-14T10:10:26Z", which logs have by the million,
/// many times faster than `strptime` does.
std::optional<Timestamp> usual_time(std::string_view cell) {
  constexpr std::string_view shape = "0000?00?00?00:00:00";
  if (cell.size() < shape.size() || !contains("/-", cell.substr(4, 1)) || cell[7] != cell[4] ||
      !contains(" T", cell.substr(10, 1)))
    return std::nullopt;
  bool fits = true;
  for (std::size_t i = 0; i < shape.size(); ++i)
    fits &= shape[i] == '?' ||
            static_cast<unsigned char>(cell[i] - shape[i]) <= (shape[i] == '0' ? 9 : 0);
  std::string rest(cell.substr(shape.size()));
  const Nanos fraction = take_fraction(rest);
  const bool local = rest.empty();
  if (!fits || (!local && rest != "Z" && rest != "+00:00")) return std::nullopt;
  const auto pair = [&](std::size_t at) { return (cell[at] - '0') * 10 + (cell[at + 1] - '0'); };
  const auto day = midnight(pair(0) * 100 + pair(2), pair(5), pair(8));
  if (!day || pair(11) > 23 || pair(14) > 59 || pair(17) > 59) return std::nullopt;
  return Timestamp{.time = *day + pair(11) * 1h + pair(14) * 1min + pair(17) * 1s + fraction,
                   .local = local};
}

}  // namespace

std::optional<Nanos> parse_time_of_day(std::string_view cell) {
  // With one colon it may be minutes and seconds, which is how spreadsheets shorten a timestamp.
  const auto found =
      std::ranges::count(cell, ':') == 2 && cell.size() < 100 ? time_of_day_in(cell) : std::nullopt;
  return found && bare_date(found->date).empty() ? std::optional(found->time) : std::nullopt;
}

std::optional<Nanos> parse_utc_offset(std::string_view words) {
  std::string rest(words);
  const auto offset = take_offset(rest);
  return rest.empty() ? offset : std::nullopt;
}

std::optional<Timestamp> parse_timestamp(std::string_view cell, DateOrder order) {
  if (const auto time = usual_time(cell)) return time;
  // As in 20240314120000, which as a Unix time would be in 1970 or in 2611.
  if (cell.size() == 14 && cell.starts_with("20") &&
      cell.find_first_not_of(digits) == std::string_view::npos) {
    return parse_timestamp(text("{} {}:{}:{}", cell.substr(0, 8), cell.substr(8, 2),
                                cell.substr(10, 2), cell.substr(12)),
                           order);
  }
  if (cell.find(':') == std::string_view::npos) {
    const auto time = parse_epoch(cell);
    return time ? std::optional(Timestamp{*time}) : std::nullopt;
  }
  const auto found = cell.size() < 100 ? time_of_day_in(cell) : std::nullopt;
  if (!found) return std::nullopt;
  const std::string date = bare_date(found->date);
  const bool year_first = date.size() > 4 && date.find_first_not_of(digits) >= 4;
  const bool dotted = contains(found->date, ".");
  const bool named = std::ranges::any_of(date, [](char letter) { return letter >= 'a'; });
  const char* const in_numbers = dotted || order == DateOrder::day_first ? "%d %m %Y" : "%m %d %Y";
  // A space in a format also matches nothing, so the pieces are counted first.
  const auto pieces =
      std::ranges::count_if(split(date, ' '), [](const auto& piece) { return !piece.empty(); });
  if (pieces != 3 && (pieces != 1 || date.size() != 8)) return std::nullopt;
  for (const char* format : year_first ? std::array{"%Y %m %d", "%Y %b %d"}
                            : named    ? std::array{"%d %b %Y", "%b %d %Y"}
                                       : std::array{in_numbers, in_numbers}) {
    std::tm fields{};
    if (std::string rest = date; !take(rest, format, fields) || !rest.empty()) continue;
    const int year = fields.tm_year + 1900;
    const auto day = midnight(year < 100 ? year + 2000 : year, fields.tm_mon + 1, fields.tm_mday);
    const Nanos time = day.value_or(0ns) + found->time - found->zone.value_or(0ns);
    if (day && time >= 0ns) return Timestamp{time, !year_first && !named && !dotted, !found->zone};
  }
  return std::nullopt;
}

}  // namespace joulemark::detail::inline textio_folder
