#pragma once

#include "analysis/tally.h"

namespace joulemark::detail {

/// Which of a device's curves to believe for one run, and what the user must know about it.
struct Verdict {
  std::optional<CurveTotals> curve;  ///< Empty if nothing is known.
  Method method = Method::counter;   ///< The basis, unless power readings did most of its work.
  Nanos gap{};
  std::string error;
  std::vector<Warning> warnings;

  /// The simplest basis that gives the same curve.
  [[nodiscard]] std::optional<Method> basis() const {
    if (!curve) return std::nullopt;
    return curve->from_power == curve->covered ? Method::power : curve->basis;
  }
};

/// `id` is what the warnings call the device.
Verdict judge(const Header& header, const RunTally& run, std::size_t device, const std::string& id);

}  // namespace joulemark::detail
