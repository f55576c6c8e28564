#include "bench/bench_runner.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "analysis/binned.h"
#include "analysis/job_gpus.h"
#include "base/secrets.h"
#include "base/text.h"
#include "bench/output_tail.h"
#include "load/load.h"

namespace joulemark::detail::inline bench_folder {
namespace {

/// The highest mean over a tenth of a second, which is as fast as a GPU's sensor.
std::optional<Watts> peak_of(const Report& report) {
  const auto bins = std::clamp<std::int64_t>(extent_of(report) / 100ms, 1, 1'000'000);
  std::optional<double> peak;
  // Readings that average a second would miss a burst that the counter sees.
  for (const bool from_readings : {true, false}) {
    for (const auto watts : Binned(report, bins, from_readings).total_watts(report))
      peak = std::max(peak, watts);
  }
  return peak ? std::optional(Watts{*peak}) : std::nullopt;
}

/// What the devices spent above the resting power, from the run's end until `level`.
std::optional<Joules> tail_of(const RunTally& run, const Level& level, Nanos length,
                              std::optional<Watts> resting) {
  const auto watts = level.watts_since(run, &Level::Device::counted);
  return watts && resting ? std::optional(std::max((*watts - *resting) * length, Joules{}))
                          : std::nullopt;
}

std::set<std::string> left_out_of(const Report& report) {
  std::set<std::string> ids;
  for (const DeviceReport& gpu : report.devices) {
    if (gpu.left_out()) ids.insert(gpu.id);
  }
  return ids;
}

/// A signal asked this process to end.
struct Interrupted : std::exception {};

class BenchRunner {
 public:
  BenchRunner(const SignalGate& gate, const Selection& selection, const Settings& settings,
              const BenchOptions& options, BenchObserver& observer)
      : gate_(gate),
        selection_(selection),
        settings_(settings),
        options_(options),
        observer_(observer),
        bench_{.commands = options.commands,
               .idle = options.idle,
               .idle_stated = options.idle.has_value(),
               .yardstick = options.yardstick,
               .labels = settings.labels},
        total_((options.warmups + options.runs) * static_cast<int>(options.commands.size())) {
    if (!options.show_output) output_.emplace();
  }

  Bench run() && {
    const std::size_t count = bench_.commands.size();
    const std::size_t together = bench_.takes_turns() ? count : 1;
    for (std::size_t first = 0; first < count && bench_.stopped.empty(); first += together) {
      const BenchCommand& command = bench_.commands[first];
      until_stopped([&] {
        assist("--setup", command.setup);
        if (first == 0)
          find_rest();
        else
          recover_from(command.setup);
        run_in_turns(first, together);
      });
      until_stopped([&] { assist("--cleanup", command.cleanup); });
    }
    revise_undecided();
    if (unsettled_ > 0) {
      bench_.warnings.push_back(
          {"not-settled", text("After {} of the runs, the machine had not come to rest in time: "
                               "{}. Their tails are cut short, and the next runs began warm. Stop "
                               "other work, correct --idle-watts, or raise --settle-timeout.",
                               unsettled_, obstacle_)});
    }
    bench_.yardstick = bench_.yardstick.settled(bench_.runs());
    return std::move(bench_);
  }

 private:
  /// Notes the first failure or signal, which ends the bench.
  template <class Work>
  void until_stopped(Work work) {
    try {
      work();
    } catch (const Interrupted&) {
      if (bench_.stopped.empty()) bench_.stopped = "interrupted";
    } catch (const Error& error) {
      if (!bench_.stopped.empty()) return observer_.warn(error.cause() + ".");
      bench_.stopped = error.cause() + ". " + error.remedy();
    }
  }

  void run_in_turns(std::size_t first, std::size_t count) {
    for (int round = -options_.warmups; round < options_.runs; ++round) {
      // Every other round goes backwards, so that a drift favors no command.
      for (std::size_t turn = 0; turn < count; ++turn, ++done_)
        run_once(first + (round % 2 == 0 ? turn : count - 1 - turn), round);
    }
  }

  [[nodiscard]] Session session_in(const std::string& folder,
                                   std::vector<std::string> command = {}) const {
    Settings settings = settings_;
    settings.output = folder.empty() ? Path() : settings_.output / folder;
    return {selection_,
            settings,
            {.storage = std::make_shared<Storage>(settings),
             .command = std::move(command),
             .counts_past_end = true}};
  }

  void sleep(Nanos length) const {
    if (gate_.request_to_end(length)) throw Interrupted();
  }

  [[nodiscard]] Gauge gauge_of(Session& session) const {
    return {session, system_clock(), [this](Nanos length) { sleep(length); }, left_out_};
  }

  void warn(const char* code, const std::string& message) {
    bench_.warnings.push_back({code, message});
    observer_.warn(message);
  }

  void find_rest() {
    if (!options_.calculate_idle && options_.settle_timeout == 0ns) return;
    observer_.working(
        options_.calculate_idle ? "measuring idle power" : "reading the resting power", 0, total_);
    Session session = session_in("");
    const Gauge quiet = gauge_of(session);
    rest_ = options_.calculate_idle ? measure_rest(quiet, options_.settle_timeout)
                                    : glance_at_rest(quiet);
    rest_header_ = session.header();
    if (options_.idle) rest_.counted = rest_.read = options_.idle;
    if (!options_.calculate_idle) return;
    bench_.idle = rest_.counted;
    if (!rest_.counted)
      warn("idle-unknown", "The idle power is unknown, because a device gave no readings.");
    if (!rest_.steady) {
      warn("idle-unsteady", text("Power did not hold steady within {}, so the idle figure is "
                                 "doubtful. Stop other work, or state it with --idle-watts.",
                                 duration_text(options_.settle_timeout)));
    }
    if (rest_.busy)
      warn("idle-busy",
           "A GPU was at work while the idle power was measured, so that figure includes other "
           "work.");
  }

  [[nodiscard]] Child start(const std::string& command, std::vector<std::string> variables) const {
    if (output_) output_->clear();
    // Standard output is kept for the summary.
    const int output = output_ ? output_->descriptor() : STDERR_FILENO;
    Child child(gate_, {"sh", "-c", command});
    child.launch(std::move(variables), {nothing_.descriptor(), output, output});
    return child;
  }

  /// Throws Interrupted, or Error if it failed.
  void check(const Child& child, int status, bool interrupted, const std::string& name) {
    if (interrupted) {
      child.terminate_orphans(true);
      throw Interrupted();
    }
    if (status == 0) return;
    if (output_ && bench_.stopped.empty()) bench_.last_output = output_->last_lines();
    const auto has_space = [](const BenchCommand& command) {
      return contains(command.command, " ");
    };
    const bool unquoted =
        options_.commands.size() > 1 && std::ranges::none_of(options_.commands, has_space);
    throw Error(text("{} exited with status {}", name, status),
                text("{}{}",
                     status == 126 || status == 127
                         ? "The shell could not start it. Check its name, and put ./ or an "
                           "interpreter such as python before a file's name"
                         : "If that is expected, add `|| true` to it. It is given no input",
                     unquoted ? "; a command with arguments goes in quotes" : ""));
  }

  void execute(const BenchCommand& command, Session& session) {
    Child child = start(command.command, session.marks().variables());
    const int status = child.wait(3s);
    session.end(status);
    const bool interrupted = child.interrupted() || gate_.request_to_end();
    session.warn(child.left_running());
    if (interrupted || status != 0) session.stop();
    check(child, status, interrupted, in_quotes(masked(command.command)));
  }

  /// Runs a command that is not measured, if there is one.
  void assist(const char* option, const std::string& command) {
    if (command.empty()) return;
    observer_.working(option, done_, total_);
    Child child = start(command, {});
    const int status = child.wait(3s);
    check(child, status, child.interrupted() || gate_.request_to_end(),
          text("{} {}", option, in_quotes(masked(command))));
  }

  /// Keeps the tail of such a command out of the next run.
  void recover_from(const std::string& command) {
    if (command.empty() || !rest_.measured || options_.settle_timeout == 0ns) return;
    Session session = session_in("");
    wait_for_rest(gauge_of(session), in_quotes(masked(command)));
  }

  /// Finds which GPUs the run used, so that rest and tails are about those.
  void follow_gpus(Session& session) {
    if (std::ranges::count_if(session.header().devices, &DeviceInfo::if_used) < 2) return;
    session.read_now();
    const Report report = analyze({session.snapshot()}, never_used_).report;
    for (const DeviceReport& gpu : report.devices) {
      if (gpu.used.value_or(false)) ever_used_.insert(gpu.id);
    }
    const std::set<std::string> left_out = left_out_of(report);
    never_used_.insert(left_out.begin(), left_out.end());
    std::erase_if(never_used_, [&](const std::string& id) { return ever_used_.contains(id); });
    if (std::exchange(left_out_, left_out) == left_out || !rest_header_) return;
    rest_ = rest_.without(*rest_header_, left_out_);
    if (options_.idle) rest_.counted = rest_.read = options_.idle;
    if (options_.calculate_idle) bench_.idle = rest_.counted;
  }

  void evaluate(const TalliedRun& tallied, Repetition& run) const {
    run.report = own_report({tallied}, never_used_);
    run.peak = peak_of(run.report);
    run.idle = options_.idle;
    if (!options_.calculate_idle || !rest_header_) return;
    run.idle = rest_.without(*rest_header_, left_out_of(run.report)).counted;
  }

  /// A run that used no GPU, or was too short to tell, must not count more GPUs than the others.
  void revise_undecided() {
    if (never_used_.empty()) return;
    for (const auto& [command, number, tallied] : undecided_) {
      Repetition& run = bench_.commands[command].runs[number];
      evaluate(tallied, run);
      run.report.source.reset();
    }
  }

  /// Warm-ups have negative rounds.
  void run_once(std::size_t index, int round) {
    BenchCommand& command = bench_.commands[index];
    const std::string activity =
        text("{} {} of command {}", round < 0 ? "warm-up" : "run",
             round < 0 ? round + options_.warmups + 1 : round + 1, index + 1);
    assist("--prepare", command.prepare);
    recover_from(command.prepare);
    observer_.working(activity, done_, total_);
    // The last run ended at an update of the sensor. Starting at a fixed time after that would
    // repeat the same error at the edges in every run, and make it look like a difference.
    sleep(Nanos(random_() % 100'000'000));
    Repetition run;
    if (round >= 0 && !settings_.output.empty())
      run.recording = text("command-{}/{:03}", index + 1, round + 1);
    Session session = session_in(run.recording, {"sh", "-c", command.command});
    execute(command, session);
    const Nanos exit = now();
    follow_gpus(session);
    std::optional<Settling> settling;
    bool interrupted = false;
    try {
      if (rest_.measured && options_.settle_timeout > 0ns)
        settling = wait_for_rest(gauge_of(session), activity);
    } catch (const Interrupted&) {
      interrupted = true;  // The run itself is whole.
    }
    session.stop();
    if (round >= 0) {
      const TalliedRun tallied = session.snapshot();
      evaluate(tallied, run);
      // Each holds a temporary folder open.
      constexpr std::size_t most_undecided = 100;
      if (std::ranges::count(run.report.warnings, gpus_assumed, &Warning::code) > 0 &&
          undecided_.size() < most_undecided)
        undecided_.emplace_back(index, command.runs.size(), tallied);
      if (settling) {
        run.tail = settling->time;
        run.tail_joules =
            tail_of(tallied.tally, settling->level, settling->level.time - exit, rest_.counted);
        run.settled = settling->obstacle.empty();
      }
      command.runs.push_back(std::move(run));
      observer_.finished(bench_, command);
      command.runs.back().report.source.reset();
    }
    if (interrupted) throw Interrupted();
  }

  /// Power far below what was taken for rest shows that the machine was busy then.
  void doubt_rest(std::optional<Watts> seen) {
    if (!seen || !rest_.read || *seen >= *rest_.read * 0.8 - Watts{3}) return;
    if (!std::exchange(doubted_rest_, true)) {
      warn("rest-too-high",
           text("Between runs, power fell to {}, far below the {} that was taken for rest. Earlier "
                "tails{} are too low. Start on a quiet machine, or correct --idle-watts.",
                power_text(seen), power_text(rest_.read),
                bench_.idle ? ", and all figures above idle," : ""));
    }
    rest_.read = rest_.counted = seen;
  }

  Settling wait_for_rest(const Gauge& gauge, const std::string& activity) {
    // A machine that is never at rest must not cost the whole timeout after every run.
    constexpr int most_full_waits = 2;
    const Nanos patience = timeouts_in_a_row_ < most_full_waits
                               ? options_.settle_timeout
                               : std::min<Nanos>(options_.settle_timeout, 1s);
    Settling settling = settle(gauge, rest_, patience, [&](Nanos waited) {
      observer_.working(text("settling after {} ({} s)", activity, waited / 1s), done_, total_);
    });
    timeouts_in_a_row_ = settling.obstacle.empty() ? 0 : timeouts_in_a_row_ + 1;
    if (settling.obstacle.empty()) {
      doubt_rest(settling.watts);
      return settling;
    }
    ++unsettled_;
    obstacle_ = settling.obstacle;
    if (timeouts_in_a_row_ <= most_full_waits) {
      observer_.warn(text("{} after {}, {}; going on{}", duration_text(patience), activity,
                          obstacle_,
                          timeouts_in_a_row_ == most_full_waits && patience > 1s
                              ? ", and waiting only 1 s until it next settles"
                              : ""));
    }
    return settling;
  }

  const SignalGate& gate_;
  const Selection& selection_;
  const Settings& settings_;
  const BenchOptions& options_;
  BenchObserver& observer_;
  Bench bench_;
  int total_;
  int done_ = 0;
  File nothing_{"/dev/null", O_RDONLY};
  std::optional<OutputTail> output_;
  Rest rest_;
  std::optional<Header> rest_header_;
  std::set<std::string> left_out_;  ///< These three hold ids of GPUs. This is of the latest run.
  std::set<std::string> ever_used_;
  std::set<std::string> never_used_;
  std::vector<std::tuple<std::size_t, std::size_t, TalliedRun>> undecided_;  ///< Command and run.
  int timeouts_in_a_row_ = 0;
  int unsettled_ = 0;
  bool doubted_rest_ = false;
  std::string obstacle_;
  std::minstd_rand random_{static_cast<std::uint32_t>(now().count())};
};

}  // namespace

Bench run_bench(const SignalGate& gate, const Selection& selection, const Settings& settings,
                const BenchOptions& options, BenchObserver& observer) {
  return BenchRunner(gate, selection, settings, options, observer).run();
}

}  // namespace joulemark::detail::inline bench_folder
