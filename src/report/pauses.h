#pragma once

#include <optional>
#include <string>
#include <vector>

#include "joulemark/report.h"

// Finds where a program's real work paused, by its regions' phases and names, or by its functions.
namespace joulemark::detail::inline report_folder {

enum class PauseKind : std::uint8_t { data, checkpoint };

struct Pause {
  std::vector<std::string> names;  ///< Of the regions or the function, in quotes.
  Joules joules;
  Joules recurring;   ///< The part of that which is known to be spent again and again.
  Joules gpu_joules;  ///< For a function, this and the count are unknown, and zero.
  std::uint64_t count = 0;
  Seconds seconds{};
  bool resolved = true;
};

/// Regions count only if they recur, except for a profiler's phases of data.
std::optional<Pause> pause_for(PauseKind kind, const Report& report);

}  // namespace joulemark::detail::inline report_folder
