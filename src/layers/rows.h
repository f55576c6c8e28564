#pragma once

#include "joulemark/report.h"

namespace joulemark::detail::inline layers_folder {

/// A module in one phase, or a group of them.
struct LayerRow {
  std::string name;
  std::string module_type;
  std::string phase;
  std::size_t depth = 0;
  std::uint64_t count = 0;
  Seconds seconds{};  ///< This and `joules` include the modules within it.
  Joules joules;
  Seconds self_seconds{};
  Joules self_joules;
  Joules self_estimated_joules;
  std::map<std::string, Joules> devices;  ///< The parts of `self_joules`.
  std::optional<Joules> error_joules;     ///< Of `joules`.
  bool resolved = false;
  bool isolated = false;
};

/// By block, the modules of repeated blocks are one row, such as `h.*.mlp`.
enum class Grouping : std::uint8_t { module, block, type, phase, device };

inline constexpr const char* rest_name = "(rest)";

/// The regions that have a phase, and last the rest, so that `self_joules` add up to the total.
/// Empty if there are none. In a group, `joules` is `self_joules`.
std::vector<LayerRow> layer_rows(const Report& report, Grouping grouping);

/// One row's energy in one pass. Loading data counts towards the pass that follows.
struct PassPart {
  std::uint32_t pass = 0;
  std::uint32_t row = 0;  ///< Into the rows by module.
  Seconds seconds{};
  Joules joules;
};

/// Fits the report's samples again, to find the energy of every call. In order of passes.
std::vector<PassPart> pass_parts(const Report& report);

}  // namespace joulemark::detail::inline layers_folder
