#pragma once

#include <chrono>
#include <ctime>
#include <string>
#include <string_view>

#include "joulemark/units.h"

namespace joulemark::detail::inline base_folder {

using namespace std::chrono_literals;

/// A duration, or a time on a recording's clock.
using Nanos = std::chrono::nanoseconds;

/// Readers refuse times beyond this (the year 2096, as Unix time), so that the sum or difference
/// of two times never overflows.
inline constexpr Nanos latest_time{4'000'000'000'000'000'000};

inline double seconds(Nanos time) { return Seconds(time).count(); }
inline timespec as_timespec(Nanos time) { return {time / 1s, (time % 1s).count()}; }
inline Nanos nanos(Seconds time) { return std::chrono::round<Nanos>(time); }

Nanos read_clock(clockid_t clock) noexcept;
/// CLOCK_BOOTTIME: shared by all processes, never stepped, and running during suspend.
Nanos now() noexcept;
/// Unix time. It only places a run among others; no duration depends on it.
Nanos wall_time() noexcept;

/// Reads "20ms", "1.5s", "2min" and so on; a bare number is in seconds. `what` names the option
/// in the UsageError.
Nanos parse_duration(std::string_view value, std::string_view what);
/// Three significant digits in a fitting unit, for people.
std::string duration_text(Seconds time);

}  // namespace joulemark::detail::inline base_folder
