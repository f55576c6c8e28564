#pragma once

#include <optional>
#include <string_view>

#include "base/time.h"

namespace joulemark::detail::inline textio_folder {

/// How to read a date such as 01/02/2024.
enum class DateOrder : std::uint8_t { month_first, day_first };

struct Timestamp {
  /// Since 1970. A time without a zone is taken as UTC, which is right for differences.
  Nanos time{};
  bool order_matters = false;  ///< The other DateOrder would read it differently.
  bool local = false;          ///< It has a date, but no zone.
};

/// Reads a number of seconds (or of milli-, micro- or nanoseconds since 1970, told by its size),
/// or a date and a time of day in the common spellings. A `unit` is that of any number.
std::optional<Timestamp> parse_timestamp(std::string_view cell, DateOrder order,
                                         std::optional<Nanos> unit = std::nullopt);

/// The same, but a date alone is its midnight, as spreadsheets write that.
std::optional<Timestamp> parse_date_or_time(std::string_view cell, DateOrder order,
                                            std::optional<Nanos> unit = std::nullopt);

/// Reads a time without a year, or minutes and seconds with decimals.
std::optional<Nanos> parse_time_of_day(std::string_view cell);
/// Reads how far a zone is ahead of UTC, as in "+08:00", "-5" or "0".
std::optional<Nanos> parse_utc_offset(std::string_view words);

}  // namespace joulemark::detail::inline textio_folder
