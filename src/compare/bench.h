#pragma once

#include "compare/ranking.h"
#include "compare/statistics.h"
#include "compare/yardstick.h"
#include "joulemark/report.h"

// What `joulemark bench` found. Power, idle energy, tails and verdicts are about the measured
// devices. Only where there are none are they about the estimates.
namespace joulemark::detail::inline compare_folder {

struct Repetition {
  Report report;
  std::string recording;  ///< Its folder within the -o folder.
  std::optional<Watts> peak;
  /// From the command's exit until power and memory had settled.
  std::optional<Seconds> tail;
  std::optional<Joules> tail_joules;  ///< Above the resting power.
  bool settled = true;
  std::optional<Watts> idle;  ///< Of the devices in its total.
};

struct BenchCommand {
  std::string name;
  std::string command;
  std::string setup;  ///< These three are not measured, and may be empty.
  std::string prepare;
  std::string cleanup;
  Labels parameters;  ///< Of a sweep.
  std::vector<Repetition> runs;
};

struct Bench {
  std::vector<BenchCommand> commands;
  std::optional<Watts> idle;
  bool idle_stated = false;
  Yardstick yardstick;  ///< For the verdicts. It is settled once the runs are done.
  std::string stopped;  ///< Why it ended early, if it did.
  std::vector<std::string> last_output;  ///< Of the command that failed. It is never stored.
  Labels labels;
  std::vector<Warning> warnings;  ///< From running it.

  [[nodiscard]] bool measured() const;
  [[nodiscard]] bool compares_shares() const { return yardstick.by_share.value_or(false); }
  [[nodiscard]] bool is_sweep() const {
    return commands.size() > 1 && !commands.front().parameters.empty();
  }
  /// They cannot if one's setup might undo another's.
  [[nodiscard]] bool takes_turns() const;
  [[nodiscard]] Runs runs() const;
  /// For each command, the runs that count.
  [[nodiscard]] std::vector<Entrant> entrants() const;
};

/// What a run needs in order to count: a figure without gaps for every device that any run has.
struct Footing {
  explicit Footing(const Bench& bench);
  [[nodiscard]] bool admits(const Repetition& run) const;

  bool measured;
  std::size_t devices = 0;
};

/// One of the figures that each run has.
struct Metric {
  enum class Kind : std::uint8_t { time, energy, power, memory };
  std::string_view key;    ///< In JSON.
  std::string_view title;  ///< For people; empty if they are not shown it.
  Kind kind;
  std::optional<double> (*of)(const Repetition&, const Bench&);
};
std::span<const Metric> metrics();
const Metric& metric_named(std::string_view key);
/// The one that verdicts are about.
const Metric& compared_metric(const Bench& bench);

std::optional<Spread> spread_of(const Metric& metric, const BenchCommand& command,
                                const Bench& bench);

/// Of the runs that count.
std::optional<Spread> spread_of(const Yardstick& yardstick, const BenchCommand& command,
                                const Bench& bench);

inline std::optional<Ranking> ranking_of(const Bench& bench) {
  return ranking_of(bench.entrants(), bench.yardstick);
}

/// A later command against the first.
struct Comparison {
  const BenchCommand& command;
  std::optional<RelativeChange> energy;
  std::optional<RelativeChange> above_idle;
  std::optional<RelativeChange> time;
  /// Unless the yardstick is chosen, that of the main region by its unit of work.
  std::optional<RelativeChange> work;
};
/// The intervals are widened so that all those for energy hold together at `usual_confidence`.
std::vector<Comparison> comparisons(const Bench& bench);

/// Those from running it, then what the runs show, then one of each kind from their reports.
std::vector<Warning> all_warnings(const Bench& bench);

}  // namespace joulemark::detail::inline compare_folder
