#pragma once

#include <cstdint>
#include <optional>

#include "optimize/belief.h"

namespace joulemark::detail::inline optimize_folder {

/// Follows the logarithm of one quantity of a running loop, such as the time of a step. A reading
/// is the sum of a level, which drifts, of its rung's effect, which may drift too, and of noise. So
/// an effect is learned from changes of the setting alone.
///
/// How fast these drift, and how much the readings err, is not known either. It runs a Kalman
/// filter for each of some guesses, and weighs the filters by how well they foresee the readings.
class DriftingCurve {
 public:
  /// Two sums of the effects, over all steps so far, each with weights of its own.
  enum class Tally : std::uint8_t { by_time, by_energy };

  /// `effects` has one unknown for each rung.
  explicit DriftingCurve(const Belief& effects);

  /// Takes an effect that an earlier run found, which may no longer hold.
  void recall(std::size_t rung, const Normal& effect);
  /// Lets that many steps go by.
  void pass(double steps);
  /// What the next reading will be, given the noise that its steps suggest.
  [[nodiscard]] Normal foresee(std::size_t rung, double noise_variance) const;
  void observe(std::size_t rung, const Normal& reading);
  void add(Tally tally, std::size_t rung, double weight);

  [[nodiscard]] Normal effect(std::size_t rung) const { return of({{rung}}); }
  [[nodiscard]] double level() const { return of({{level_}}).mean; }
  /// With `weight` more of that rung.
  [[nodiscard]] Normal sum(Tally tally, std::size_t rung = 0, double weight = 0) const {
    return of({{index_of(tally)}, {rung, weight}});
  }

 private:
  struct Filter {
    Belief belief;
    double level_drift = 0;   ///< These two are variances for each step.
    double effect_drift = 0;  ///< In units of what was expected of the effect at the start.
    double noise_factor = 1;
    double noise_floor = 0;
    double prior = 0;  ///< These two are logarithms of its weight.
    double evidence = 0;
    double weight = 0;
  };

  [[nodiscard]] std::size_t index_of(Tally tally) const {
    return level_ + 1 + static_cast<std::size_t>(tally);
  }
  [[nodiscard]] Normal of(Belief::Sum sum, std::optional<double> noise_variance = {}) const;
  void allow_for_cliff(std::size_t rung, double miss, double variance);
  void weigh();

  std::size_t level_;  ///< Its index, after the rungs.
  std::vector<double> spreads_;
  std::vector<bool> seen_;  ///< By rung.
  std::vector<Filter> filters_;
};

}  // namespace joulemark::detail::inline optimize_folder
