#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "joulemark/error.h"
#include "joulemark/units.h"

// Searches that take observations and give decisions. They touch no hardware.
namespace joulemark::optimize {

/// What a fixed amount of work took under one power limit.
struct Measurement {
  Watts limit;    ///< Of each GPU.
  Joules joules;  ///< Of all GPUs together.
  Seconds seconds{};
};

/// The least time.
struct Time {};
/// The least energy.
struct Energy {};
/// The least eta * joules + (1 - eta) * max_watts * seconds.
struct Cost {
  double eta = 0.5;
};
/// The least energy among the limits within `factor` times the time at the highest.
struct MaxSlowdown {
  double factor = 1;
};
/// Returns the limit of one of the measurements, which come highest first. Nothing can be guessed
/// of what it wants, so every limit is probed.
using CustomSelector = std::function<Watts(const std::vector<Measurement>&)>;
using Selector = std::variant<Cost, Time, Energy, MaxSlowdown, CustomSelector>;

struct PowerLimitOptions {
  Selector selector;
  /// The sum of the GPUs' highest limits; by default, the highest of the limits.
  std::optional<Watts> max_watts;
  bool exhaustive = false;
};

/// Finds the best of some power limits, from about half of them. The highest comes first.
class PowerLimitSearch {
 public:
  /// Takes up to 256 limits. Throws Error.
  explicit PowerLimitSearch(std::vector<Watts> limits, PowerLimitOptions options = {});

  /// The limit to measure next, until it is told; nothing when the search is over.
  [[nodiscard]] std::optional<Watts> ask() const;
  /// Takes any of the limits, and replaces what was told of it before. Throws Error.
  void tell(const Measurement& measurement);
  /// The best so far, which is always one that was measured. Nothing before the highest is.
  [[nodiscard]] std::optional<Watts> best() const;
  /// Highest first.
  [[nodiscard]] const std::vector<Measurement>& measurements() const { return measurements_; }

 private:
  [[nodiscard]] bool is_measured(Watts limit) const;
  [[nodiscard]] std::optional<Watts> most_promising() const;

  std::vector<Watts> limits_;  ///< Highest first.
  Selector selector_;
  Watts max_watts_;
  bool exhaustive_;
  std::vector<Measurement> measurements_;
};

}  // namespace joulemark::optimize
