#include "textio/timestamp.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace joulemark::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Scanner {
 public:
  explicit Scanner(std::string_view input) : rest_(input) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] char peek() const { return done() ? '\0' : rest_.front(); }

  bool skip(std::string_view any_of) {
    if (done() || any_of.find(peek()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take(bool (*accepts)(char)) {
    std::size_t length = 0;
    while (length < rest_.size() && accepts(rest_[length])) ++length;
    const std::string_view run = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return run;
  }

  /// Billionths, from the digits after a decimal point or comma, if there is one.
  std::int64_t fraction() {
    if (!skip(".,")) return 0;
    const std::string_view digits = take(is_digit);
    std::int64_t value = 0;
    for (std::size_t i = 0; i < 9; ++i)
      value = value * 10 + (i < digits.size() ? digits[i] - '0' : 0);
    return value;
  }

 private:
  std::string_view rest_;
};

int small_number(std::string_view digits) {
  return digits.size() <= 8 ? static_cast<int>(parse_integer(digits).value_or(-1)) : -1;
}

std::optional<Nanos> parse_epoch(std::string_view cell) {
  Scanner scanner(cell);
  const auto whole = parse_integer(scanner.take(is_digit));
  const std::int64_t billionths = scanner.fraction();
  if (!whole) return std::nullopt;
  if (!scanner.done()) {
    // Programs write small times such as 1e-05. A Unix time in that form has lost its digits.
    const auto number = parse_number(cell);
    return number && *number < 1e8 ? std::optional(nanos(Seconds(*number))) : std::nullopt;
  }
  std::int64_t unit = 1'000'000'000;
  while (unit > 1 && *whole > latest_time.count() / unit) unit /= 1000;
  const Nanos time(*whole * unit + billionths * unit / 1'000'000'000);
  return time <= latest_time ? std::optional(time) : std::nullopt;
}

int month_named(std::string_view word) {
  constexpr std::string_view months = "janfebmaraprmayjunjulaugsepoctnovdec";
  const std::size_t at = word.size() >= 3 ? months.find(lower(word.substr(0, 3))) : 1;
  return at != std::string_view::npos && at % 3 == 0 ? static_cast<int>(at / 3) + 1 : 0;
}

struct Parts {
  std::array<std::string_view, 3> date;
  std::size_t date_count = 0;
  bool dotted = false;
  int month = 0;
  std::optional<Nanos> clock;
  std::optional<Nanos> zone;
};

bool take_clock(std::string_view hours, Scanner& scanner, Parts& parts) {
  const int hour = small_number(hours);
  const int minute = small_number(scanner.take(is_digit));
  const int second = scanner.skip(":") ? small_number(scanner.take(is_digit)) : 0;
  if (parts.clock || hour < 0 || hour > 24 || minute < 0 || minute > 59 || second < 0 ||
      second > 60) {
    return false;
  }
  parts.clock =
      std::chrono::seconds(hour * 3600 + minute * 60 + second) + Nanos(scanner.fraction());
  return true;
}

bool take_zone(int sign, Scanner& scanner, Parts& parts) {
  const std::string_view digits = scanner.take(is_digit);
  int minutes = scanner.skip(":") ? small_number(scanner.take(is_digit)) : 0;
  if (digits.size() == 4) minutes = small_number(digits.substr(2));
  const int hours = small_number(digits.substr(0, 2));
  if (digits.size() == 3 || digits.size() > 4 || hours < 0 || hours > 14 || minutes < 0 ||
      minutes > 59)
    return false;
  parts.zone = std::chrono::minutes(sign * (hours * 60 + minutes));
  return true;
}

void take_word(std::string_view word, Parts& parts) {
  if (const int month = month_named(word)) parts.month = month;
  if (!parts.clock) return;
  const std::string half = lower(word);
  if (half == "z" || half == "utc" || half == "gmt") parts.zone = 0ns;
  if (half == "pm" && *parts.clock < 12h) *parts.clock += 12h;
  if (half == "am" && *parts.clock >= 12h) *parts.clock -= 12h;
}

bool take_part(Scanner& scanner, Parts& parts) {
  if (is_letter(scanner.peek())) {
    take_word(scanner.take(is_letter), parts);
    return true;
  }
  if (const char sign = scanner.peek(); parts.clock && scanner.skip("+-")) {
    return take_zone(sign == '+' ? 1 : -1, scanner, parts);
  }
  if (!is_digit(scanner.peek())) return scanner.skip(" /-.,_");
  const std::string_view digits = scanner.take(is_digit);
  if (scanner.skip(":")) return take_clock(digits, scanner, parts);
  if (parts.date_count == 0 && digits.size() == 8) {
    parts.date = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)};
    parts.date_count = 3;
    return true;
  }
  if (parts.date_count == parts.date.size()) return false;
  parts.dotted = parts.dotted || scanner.peek() == '.';
  parts.date.at(parts.date_count++) = digits;
  return true;
}

std::optional<Parts> parts_of(std::string_view cell) {
  Parts parts;
  for (Scanner scanner(cell); !scanner.done();) {
    if (!take_part(scanner, parts)) return std::nullopt;
  }
  return parts;
}

std::optional<Nanos> midnight(int year, int month, int day) {
  if (year < 1970 || year > 2095 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional<Nanos>(std::chrono::sys_days(date).time_since_epoch())
                   : std::nullopt;
}

/// Reads nvidia-smi's own "2023/07/14 10:10:26.905" several times faster than any other spelling.
std::optional<Nanos> smi_time(std::string_view cell) {
  constexpr std::string_view shape = "0000/00/00 00:00:00.000";
  if (cell.size() != shape.size()) return std::nullopt;
  bool fits = true;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    fits &= static_cast<unsigned char>(cell[i] - shape[i]) <= (shape[i] == '0' ? 9 : 0);
  }
  if (!fits) return std::nullopt;
  const auto pair = [&](std::size_t at) { return (cell[at] - '0') * 10 + (cell[at + 1] - '0'); };
  const auto day = midnight(pair(0) * 100 + pair(2), pair(5), pair(8));
  if (!day || pair(11) > 23 || pair(14) > 59 || pair(17) > 59) return std::nullopt;
  return *day + pair(11) * 1h + pair(14) * 1min + pair(17) * 1s +
         (pair(20) * 10 + (cell[22] - '0')) * 1ms;
}

}  // namespace

std::optional<Nanos> parse_time_of_day(std::string_view cell) {
  // With one colon it may be minutes and seconds, which is how spreadsheets shorten a timestamp.
  const auto parts = std::ranges::count(cell, ':') == 2 ? parts_of(cell) : std::nullopt;
  return parts && parts->date_count == 0 && parts->month == 0 ? parts->clock : std::nullopt;
}

std::optional<Nanos> parse_utc_offset(std::string_view words) {
  Scanner scanner(words);
  const int sign = scanner.peek() == '-' ? -1 : 1;
  scanner.skip("+-");
  Parts parts;
  return take_zone(sign, scanner, parts) && scanner.done() ? parts.zone : std::nullopt;
}

std::optional<Timestamp> parse_timestamp(std::string_view cell, DateOrder order) {
  if (const auto time = smi_time(cell)) return Timestamp{.time = *time, .local = true};
  // As in 20240314120000, which as a Unix time would be in 1970 or in 2611.
  if (cell.size() == 14 && cell.starts_with("20") && std::ranges::all_of(cell, is_digit)) {
    return parse_timestamp(text("{} {}:{}:{}", cell.substr(0, 8), cell.substr(8, 2),
                                cell.substr(10, 2), cell.substr(12)),
                           order);
  }
  if (cell.find(':') == std::string_view::npos) {
    const auto time = parse_epoch(cell);
    return time ? std::optional(Timestamp{*time}) : std::nullopt;
  }
  const Parts parts = parts_of(cell).value_or(Parts{});
  if (!parts.clock || parts.date_count != (parts.month == 0 ? 3 : 2)) return std::nullopt;

  Timestamp result{.local = !parts.zone};
  const bool year_first = parts.date[0].size() == 4;
  int year = small_number(parts.date.at(year_first ? 0 : parts.date_count - 1));
  int day = small_number(parts.date.at(year_first ? parts.date_count - 1 : 0));
  int month = parts.month != 0 ? parts.month : small_number(parts.date[1]);
  if (parts.month == 0 && !year_first && !parts.dotted) {
    result.order_matters = true;
    if (order == DateOrder::month_first) std::swap(day, month);
  }
  if (year >= 0 && year < 100) year += 2000;
  const auto date = midnight(year, month, day);
  if (!date) return std::nullopt;
  result.time = *date + *parts.clock - parts.zone.value_or(0ns);
  return result.time >= 0ns ? std::optional(result) : std::nullopt;
}

}  // namespace joulemark::detail
