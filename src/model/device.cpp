#include "model/device.h"

#include <algorithm>
#include <array>

namespace joulemark::detail::inline model_folder {
namespace {

constexpr std::array<std::string_view, quantity_count> quantity_names{
    "energy", "power",        "busy_time", "utilization", "memory",   "temperature",
    "clock",  "memory_clock", "throttle",  "job_time",    "all_time", "backup_power"};

}  // namespace

std::string_view name_of(Quantity quantity) {
  return quantity_names.at(static_cast<std::size_t>(quantity));
}

std::optional<Quantity> quantity_named(std::string_view name) {
  const auto* found = std::ranges::find(quantity_names, name);
  if (found == quantity_names.end()) return std::nullopt;
  return static_cast<Quantity>(found - quantity_names.begin());
}

std::string_view name_of(Method method) {
  constexpr std::array<std::string_view, 3> names{"counter", "power", "estimate"};
  return names.at(static_cast<std::size_t>(method));
}

Method method_of(Basis basis) {
  constexpr std::array methods{Method::counter, Method::power, Method::power, Method::estimate};
  return methods.at(static_cast<std::size_t>(basis));
}

Quantity quantity_of(Basis basis) {
  constexpr std::array quantities{Quantity::energy, Quantity::power, Quantity::backup_power,
                                  Quantity::busy_time};
  return quantities.at(static_cast<std::size_t>(basis));
}

std::string_view kind_of(std::string_view id) { return id.substr(0, id.find_first_of(":/")); }

bool is_part(std::string_view id) { return id.find('/') != std::string_view::npos; }

}  // namespace joulemark::detail::inline model_folder
