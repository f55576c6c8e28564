#pragma once

#include <optional>
#include <string_view>

#include "base/clock.h"

namespace joulemark::detail {

/// How to read a date such as 01/02/2024.
enum class DateOrder : std::uint8_t { month_first, day_first };

struct Timestamp {
  /// Since 1970. A time without a zone is taken as UTC, which is right for differences.
  Nanos time{};
  bool order_matters = false;  ///< The other DateOrder would read it differently.
};

/// Reads a number of seconds (or of milli-, micro- or nanoseconds since 1970, told by its size),
/// or a date and a time of day in the common spellings.
std::optional<Timestamp> parse_timestamp(std::string_view cell, DateOrder order);

}  // namespace joulemark::detail
