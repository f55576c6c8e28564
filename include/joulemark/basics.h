#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace joulemark {

using Labels = std::map<std::string, std::string>;

/// Where a figure comes from.
enum class Method : std::uint8_t {
  counter,   ///< The difference of an energy counter.
  power,     ///< Power readings, integrated.
  estimate,  ///< A model. Nothing was measured.
};

struct Warning {
  std::string code;  ///< Stable, for programs.
  std::string message;

  bool operator==(const Warning&) const = default;
};

}  // namespace joulemark
