#include "base/time.h"

#include <ctime>
#include <map>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline base_folder {

[[gnu::hot]] Nanos read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

[[gnu::hot]] Nanos now() noexcept { return read_clock(CLOCK_BOOTTIME); }

Nanos wall_time() noexcept { return read_clock(CLOCK_REALTIME); }

Nanos parse_duration(std::string_view value, std::string_view what) {
  const std::map<std::string, double> units{{"", 1},   {"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                            {"m", 60}, {"min", 60},  {"h", 3600}};
  const std::size_t digits = value.find_last_of("0123456789.") + 1;
  const auto number = parse_number(trim(value.substr(0, digits)));
  const auto unit = units.find(lower(trim(value.substr(digits))));
  if (!number || unit == units.end() || *number * unit->second < 1e-6 ||
      *number * unit->second > 1e8) {
    throw UsageError(text("{} is {}, which is not a usable duration", what, in_quotes(value)),
                     "Give a positive number and a unit, such as 20ms, 1.5s or 2min");
  }
  return nanos(Seconds(*number * unit->second));
}

std::string duration_text(Seconds time) {
  const double value = time.count();
  if (value < 0.9995e-3) return text("{:.3g} us", value * 1e6);
  if (value < 0.9995) return text("{:.3g} ms", value * 1e3);
  if (value < 999.5) return text("{:.3g} s", value);
  const auto whole = std::chrono::round<std::chrono::seconds>(time).count();
  return text("{}:{:02}:{:02} h", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace joulemark::detail::inline base_folder
