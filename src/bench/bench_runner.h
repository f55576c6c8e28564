#pragma once

#include "bench/settling.h"
#include "compare/bench.h"
#include "record/child.h"

namespace joulemark::detail::inline bench_folder {

struct BenchOptions {
  std::vector<BenchCommand> commands;  ///< Without runs.
  int runs = 10;
  int warmups = 0;
  bool calculate_idle = false;
  std::optional<Watts> idle;
  Nanos settle_timeout = 15s;  ///< Zero for no waiting.
  bool show_output = false;
  Yardstick yardstick;
};

/// How a bench tells of its progress.
class BenchObserver {
 public:
  virtual ~BenchObserver() = default;
  /// `done` of `total` runs, warm-ups included, are over.
  virtual void working(const std::string& activity, int done, int total) = 0;
  virtual void warn(const std::string& message) = 0;
  /// After each finished run, whose report still has its samples.
  virtual void finished(const Bench& bench, const BenchCommand& command) = 0;
};

/// Runs the commands, in turns if they can, each through `sh -c`. With `settings.output`, which
/// must exist, each run is recorded in a folder below it. A failure or a signal ends it, with the
/// runs so far.
Bench run_bench(const SignalGate& gate, const Selection& selection, const Settings& settings,
                const BenchOptions& options, BenchObserver& observer);

}  // namespace joulemark::detail::inline bench_folder
