#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "serving/power_line.h"
#include "serving/server_load.h"

namespace joulemark::detail::inline serving_folder {

/// power = base + the sum over the terms of price × rate
struct Prices {
  double base = 0;
  std::array<double, term_count> of{};
};

/// The mean of the readings around a time.
struct Look {
  double time;
  double watts;
};

/// A load as a sensor would see it.
class SeenLoad {
 public:
  explicit SeenLoad(const ServerLoad& load);

  /// The time for which readings are averaged before they are compared.
  static constexpr double look = 0.2;

  /// For the readings of `width` seconds around `time`.
  [[nodiscard]] std::array<double, term_count> rates(double time, double width, Blur blur) const;

  Integral busy;  ///< These three are parts of the time.
  Integral prefilling;
  Integral stepping;

 private:
  std::array<Integral, term_count> rates_;
};

/// Finds the prices that explain the readings. It keeps only sums, so it can go on for ever.
class CostFit {
 public:
  struct Result {
    double stall = 0;
    Blur blur;
    Prices prices;
    /// Each is one standard deviation away, in a direction of its own.
    std::vector<Prices> doubts;
    double busy_watts = 0;
  };

  /// Learns from the time between `from` and `to`. What it learned an hour earlier counts less.
  void add(const PowerLine& line, std::span<const Stages> requests, double from, double to);
  [[nodiscard]] Result result() const;

  /// Whether the power stayed at its idle level for much of the time with requests.
  [[nodiscard]] bool misses_requests() const {
    return busy_time_ > 3 && quiet_time_ > busy_time_ / 4;
  }
  /// What was spent at busy power with no request in flight.
  [[nodiscard]] Joules foreign_joules() const { return {foreign_joules_}; }

  /// The seconds to add to the requests' times so that they explain the readings best.
  static double clock_offset(const PowerLine& line, std::span<const Stages> requests);
  static constexpr double most_offset = 420;

 private:
  /// Weighted by seconds. The columns are 1, the terms' rates, and the watts.
  struct Sums {
    static constexpr std::size_t columns = term_count + 2;
    std::array<double, columns * columns> products{};
    double busy = 0;  ///< Seconds, as the next two.
    double prefilling = 0;
    double stepping = 0;
    double busy_joules = 0;
    double busy_squares = 0;

    void add(const SeenLoad& load, double time, double width, Blur blur, double watts);
    void fade(double factor);
    /// What is drawn while requests run.
    [[nodiscard]] double busy_watts() const;
    /// Of the watts.
    [[nodiscard]] double variance() const;
    /// Returns the mean square of the residuals.
    double solve(Blur blur, Result& result) const;
  };
  struct Guess {
    double stall = 0;
    Blur blur;
    Sums sums;
  };

  /// The part of the readings' variance that is left at the best offset of up to `most`, and that
  /// offset.
  static std::pair<double, double> best_offset(const PowerLine& line,
                                               std::span<const Stages> requests, double most);
  /// Returns the power above which time without requests is some other work.
  double watch_idle(const SeenLoad& load, std::span<const Look> looks, double width);

  std::vector<Guess> guesses_;
  double lowest_ = 1e18;
  double busy_time_ = 0;
  double busy_joules_ = 0;
  double idle_time_ = 0;
  double idle_joules_ = 0;
  double quiet_time_ = 0;
  double foreign_joules_ = 0;
};

}  // namespace joulemark::detail::inline serving_folder
