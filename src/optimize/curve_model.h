#pragma once

#include "optimize/ladder.h"

namespace joulemark::detail::inline optimize_folder {

/// What the settings do to a step: for each rung, the logarithms of its time and of its power
/// against those at the highest setting.
struct CurveModel {
  Belief times;
  Belief powers;
};

/// What to expect before any lower setting is probed, of work that draws `draw` at the highest.
/// `doubt` widens what is expected of limits.
///
/// It knows no GPU. A limit does nothing until it nears what the work draws without one. From there
/// on, power follows the limit while time rises smoothly. As a clock falls, time rises by anything
/// from nothing to the same part, and power falls ever more slowly.
CurveModel usual_curve(const Ladder& ladder, Watts draw, Watts max_watts, double doubt = 1);

}  // namespace joulemark::detail::inline optimize_folder
