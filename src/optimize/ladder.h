#pragma once

#include <cstdint>
#include <string>

#include "optimize/belief.h"
#include "optimize/objective.h"

namespace joulemark::detail::inline optimize_folder {

/// What is set.
enum class Knob : std::uint8_t { limit, clock };

/// As in "150 W" and "1050 MHz".
std::string setting_text(Knob knob, double setting);
/// "power limit" or "clock".
const char* noun_of(Knob knob);

/// What a fixed amount of work took at one setting.
struct Point {
  double setting = 0;
  Joules joules;
  Seconds seconds{};
  /// Deviations of the logarithms of its ratios to the highest setting's. Zero if unknown.
  double time_error = 0;
  double energy_error = 0;
};

/// The settings to choose from. A rung is the index of one, and rung 0 is the highest.
struct Ladder {
  /// Takes up to 256 settings, in any order. Throws UsageError.
  Ladder(Knob kind, std::vector<double> any);

  /// Throws UsageError if it is none of them.
  [[nodiscard]] std::size_t rung_of(double setting) const;
  [[nodiscard]] std::size_t size() const { return settings.size(); }

  Knob knob;
  std::vector<double> settings;
};

/// What makes one setting better than another.
struct Goal {
  /// Returns the setting of one of the points, which come highest first.
  using Custom = std::function<double(const std::vector<Point>&)>;

  /// Throws UsageError.
  static Goal of(const optimize::Selector& selector, Watts max_watts, bool exhaustive);

  /// The logarithm of a setting's cost against the highest's, which draws `draw`. `time` and
  /// `power` are such logarithms too.
  [[nodiscard]] Normal cost(const Normal& time, const Normal& power, Watts draw) const;
  /// The same of the longest time that is allowed.
  [[nodiscard]] double bound() const { return std::log(objective.most_slowdown); }
  /// What `custom` chooses. Throws UsageError unless it is one of the points.
  [[nodiscard]] double custom_choice(Knob knob, const std::vector<Point>& points) const;

  Objective objective;
  Custom custom;
  bool exhaustive = false;
};

/// A search ends when no probe is expected to lower the cost by this part.
inline constexpr double least_gain = 0.004;

}  // namespace joulemark::detail::inline optimize_folder
