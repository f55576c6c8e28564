#pragma once

#include "analysis/tally.h"

namespace joulemark::detail::inline analysis_folder {

/// Which of a device's curves to believe for one run, and what the user must know about it.
struct Verdict {
  std::optional<CurveTotals> curve;  ///< Empty if nothing is known.
  Method method = Method::counter;   ///< The basis, unless power readings did most of its work.
  Nanos gap{};
  std::uint64_t rejected = 0;  ///< Impossible readings.
  std::string error;
  std::vector<Warning> warnings;

  /// What short regions are best worked out from: the power readings where the counter is read
  /// rarely, and otherwise the basis.
  Basis detail = Basis::counter;
  /// The error, in parts of any figure, that a disagreement among its sensors leaves.
  double doubt = 0;
  /// It also has power readings that agree with its counter, and cover about as much.
  bool has_readings = false;
  bool disagrees = false;

  /// The simplest basis that gives the same curve.
  [[nodiscard]] std::optional<Basis> basis() const {
    if (!curve) return std::nullopt;
    const bool unused = curve->basis == Basis::counter && curve->from_power == curve->covered;
    return unused ? Basis::power : curve->basis;
  }
};

/// `id` is what the warnings call the device.
Verdict judge(const Header& header, const RunTally& run, std::size_t device, const std::string& id);

}  // namespace joulemark::detail::inline analysis_folder
