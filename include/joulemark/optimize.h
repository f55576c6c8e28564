#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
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
/// The least energy among the settings within `factor` times the time at the highest.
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

struct SearchState;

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
  std::shared_ptr<const SearchState> state_;
  std::vector<Measurement> measurements_;
};

/// What a fixed amount of work took at one clock.
struct ClockMeasurement {
  int clock = 0;  ///< In MHz.
  Joules joules;
  Seconds seconds{};
};

struct ClockOptions {
  std::variant<Cost, Time, Energy, MaxSlowdown> selector;
  /// For Cost: the sum of the GPUs' highest limits; by default, what the highest clock draws.
  std::optional<Watts> max_watts;
  bool exhaustive = false;
};

/// Finds the best of some clocks, from at most six of them. Its functions are as
/// PowerLimitSearch's.
class ClockSearch {
 public:
  explicit ClockSearch(const std::vector<int>& clocks, const ClockOptions& options = {});

  [[nodiscard]] std::optional<int> ask() const;
  void tell(const ClockMeasurement& measurement);
  [[nodiscard]] std::optional<int> best() const;
  [[nodiscard]] const std::vector<ClockMeasurement>& measurements() const { return measurements_; }

 private:
  std::shared_ptr<const SearchState> state_;
  std::vector<ClockMeasurement> measurements_;
};

struct BatchSizeOptions {
  std::vector<int> sizes;  ///< Up to 128.
  int default_size = 0;    ///< The one of them to start with.
  Watts max_watts;         ///< These two are as for Cost.
  double eta = 0.5;
  /// How often the job will reach its target. The more, the more it pays to explore.
  int expected_runs = 50;
  /// Only so many of the latest results count, up to 1,000. Lower it if the data drifts.
  int window = 1000;
  std::uint64_t seed = 0;
};

/// One attempt to reach the target.
struct Trial {
  std::int64_t id = 0;
  int batch_size = 0;
  double max_cost = 0;  ///< Stop before the epoch that would cross it. It may be infinite.
};

struct TrialResult {
  Joules joules;
  Seconds seconds{};
  int epochs = 0;  ///< With none, the trial was lost, and shows nothing of its cost.
  bool reached = false;
  bool out_of_memory = false;  ///< The other members then do not matter.
};

/// Finds the batch size with which a recurring job reaches its target at the least cost.
class BatchSizeSearch {
 public:
  /// Throws Error.
  explicit BatchSizeSearch(BatchSizeOptions options);

  /// Several trials may run at once.
  Trial ask();
  /// These two throw Error unless the trial is running.
  void tell(const Trial& trial, const TrialResult& result);
  void cancel(const Trial& trial);
  /// Of the sizes that have reached the target, the one that is expected to cost least.
  [[nodiscard]] std::optional<int> best() const;

 private:
  BatchSizeOptions options_;
  std::deque<std::pair<Trial, TrialResult>> results_;
  std::map<std::int64_t, Trial> running_;
  std::int64_t asked_ = 0;
  std::int64_t reached_ = 0;
};

}  // namespace joulemark::optimize
