#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/time.h"
#include "latency_tuning/latency_history.h"

namespace joulemark::detail::inline latency_tuning_folder {

struct LatencyTargets {
  std::optional<Seconds> first_token;
  std::optional<Seconds> token;  ///< A request's mean time between tokens.
};

/// Chooses the lowest clock that keeps a server's latency targets (docs/serving.md). It has no I/O,
/// and all its calls come in the order of their times.
class LatencyPolicy {
 public:
  explicit LatencyPolicy(LatencyTargets targets) : targets_(targets) {}

  /// From the highest down. Until it has them, it only learns.
  void choose_among(const std::vector<double>& clocks);

  /// `size` is that of its prompt, in any unit.
  void begin(std::uint64_t key, bool streams, double size, Nanos time);
  void token(std::uint64_t key, Nanos time);
  /// `tokens` is empty unless it is done, and their number is known.
  void end(std::uint64_t key, std::optional<std::int64_t> tokens, Nanos time);

  /// The place of the clock to hold from now on, where 0 is the highest.
  std::size_t rung(Nanos time);
  [[nodiscard]] bool is_busy() const { return !flights_.empty(); }

  std::uint64_t judged = 0;  ///< The requests whose latencies it knows,
  std::uint64_t missed = 0;  ///< and those of them that missed a target.

 private:
  struct Flight {
    bool streams = false;
    double size = 0;
    double ahead = 0;  ///< The sizes of the prompts that waited when it came, with its own.
    double load = 0;
    double tokens = 0;
    /// When it began and had its first token, in real time and in `unslowed_`.
    double start = 0;
    double first = 0;
    Latencies unslowed_start;
    Latencies unslowed_first;
  };

  void advance(Nanos time);
  /// Of a request that has ended, which took these times up to its first token and after it.
  [[nodiscard]] Latencies ratios_of(const Flight& flight, double steps, Latencies taken) const;
  [[nodiscard]] bool is_at_risk(const LatencyHistory::Outlook& outlook) const;

  LatencyTargets targets_;
  std::vector<double> parts_{1};  ///< Each clock over the highest.
  std::map<std::uint64_t, Flight> flights_;
  LatencyHistory history_;
  std::map<int, std::optional<LatencyHistory::Outlook>> outlooks_;  ///< By level, for a second.

  std::optional<double> time_;
  Latencies unslowed_;   ///< The time that the work so far would have taken at the highest clock.
  double load_ = 0;      ///< The requests in flight, or more if there just were.
  double load_sum_ = 0;  ///< These two fade.
  double busy_time_ = 0;
  double waiting_ = 0;   ///< The size of the prompts without a first token.
  double size_sum_ = 0;  ///< These two fade, and give the time that a prompt takes.
  double wait_sum_ = 0;
  /// The misses that were allowed, less those that the lower clock has caused.
  double credit_ = 0;
  double longest_answer_ = 0;  ///< Of late, in steps.
  double last_busy_ = 0;
  double outlooks_made_ = 0;
  double changed_ = 0;
  std::size_t rung_ = 0;
  std::size_t rung_before_ = 0;
  std::size_t deepest_ = 0;  ///< The lowest clock that has been held.
};

}  // namespace joulemark::detail::inline latency_tuning_folder
