#include <sys/ioctl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/secrets.h"
#include "base/text.h"
#include "bench/bench_runner.h"
#include "bench/sweep.h"
#include "commands.h"
#include "compare/bench_output.h"
#include "console.h"
#include "figures/figure_input.h"
#include "load/load.h"
#include "plotter.h"
#include "report/csv.h"
#include "startup.h"

namespace joulemark::cli {
namespace {

using detail::Bench;
using detail::in_quotes;
using detail::Path;
using detail::text;
using detail::UsageError;
using namespace std::chrono_literals;

std::vector<detail::Parameter> parameters_of(const Arguments& arguments) {
  std::vector<detail::Parameter> parameters;
  const std::vector<std::string> lists = arguments.all("parameter-list");
  for (std::size_t i = 0; i < lists.size(); i += 2)
    parameters.push_back(detail::Parameter::list(lists[i], lists[i + 1]));
  const std::vector<std::string> scans = arguments.all("parameter-scan");
  const auto step = arguments.option("parameter-step-size");
  if (step && scans.empty()) throw UsageError("-D is the step of a scan", "Add -P NAME MIN MAX");
  for (std::size_t i = 0; i < scans.size(); i += 3) {
    parameters.push_back(
        detail::Parameter::scan(scans[i], scans[i + 1], scans[i + 2], step.value_or("1")));
  }
  return parameters;
}

std::vector<detail::BenchCommand> commands_of(const Arguments& arguments) {
  const std::vector<std::string> names = arguments.all("name");
  const std::size_t count = arguments.operands.size();
  if (names.size() > count) {
    throw UsageError(text("there are {} commands and {} names", count, names.size()),
                     "Put each command in quotes, and give at most one --name for each");
  }
  if (names.size() == 1 && !arguments.option("runs") && detail::parse_number(names.front()))
    tell_error("-n names a command. For the number of runs, use -r.");
  std::vector<detail::BenchCommand> typed;
  const auto helper = [&](const char* option) -> std::string {
    const std::vector<std::string> given = arguments.all(option);
    if (given.size() == count) return given[typed.size()];
    if (given.size() <= 1) return given.empty() ? "" : given.front();
    throw UsageError(text("there are {} commands, and {} of --{}", count, given.size(), option),
                     "Give one for all, or one for each");
  };
  for (const std::string& command : arguments.operands) {
    if (detail::trim(command).empty())
      throw UsageError("a command is empty", "Put each command in quotes");
    typed.push_back({typed.size() < names.size() ? names[typed.size()] : "", command,
                     helper("setup"), helper("prepare"), helper("cleanup")});
  }
  return detail::swept(typed, parameters_of(arguments));
}

detail::BenchOptions bench_options(const Arguments& arguments) {
  detail::BenchOptions options{.commands = commands_of(arguments),
                               .runs = arguments.count("runs").value_or(10),
                               .warmups = arguments.count("warmup").value_or(0),
                               .calculate_idle = arguments.option("calculate-idle").has_value(),
                               .show_output = arguments.option("show-output").has_value(),
                               .yardstick = arguments.yardstick()};
  if (options.yardstick.by_share == true &&
      arguments.settings.wanted.scope == detail::JobScope::none)
    throw UsageError("--compare share needs the shares that --job-scope none turns off",
                     "Choose one");
  if (const auto given = arguments.option("idle-watts")) {
    const double watts = detail::parse_number(*given).value_or(-1);
    if (watts < 0 || watts > detail::machine_ceiling.value)
      throw UsageError("--idle-watts is " + in_quotes(*given), "Give a plain number of watts");
    if (options.calculate_idle)
      throw UsageError("--idle-watts states what --calculate-idle measures", "Choose one");
    options.idle = {watts};
  }
  if (const auto timeout = arguments.option("settle-timeout")) {
    options.settle_timeout = *timeout == "0" || *timeout == "0s"
                                 ? 0ns
                                 : detail::parse_duration(*timeout, "--settle-timeout");
  }
  return options;
}

/// Draws a bar on a terminal, and otherwise prints a line for each run. With -o, it also keeps each
/// run's samples, and a summary that survives a kill.
class Progress final : public detail::BenchObserver {
 public:
  Progress(const detail::Settings& settings, bool bar) : settings_(settings), bar_(bar) {}

  void working(const std::string& activity, int done, int total) override {
    if (!bar_) return;
    constexpr int width = 24;
    const int filled = width * done / total;
    std::string line = text("[{:#<{}}{:.<{}}] {}/{}", "", filled, "", width - filled, done, total);
    if (done > 0)
      line += ", " +
              detail::duration_text(std::chrono::ceil<std::chrono::seconds>(
                  (detail::now() - start_) / done * (total - done))) +
              " left";
    line += "  " + activity;
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    tell("\r" + line.substr(0, size.ws_col > 1 ? size.ws_col - 1 : line.size()) + "\x1b[K");
  }

  void warn(const std::string& message) override {
    clear();
    tell_error(message);
  }

  void finished(const Bench& bench, const detail::BenchCommand& command) override {
    const detail::Repetition& run = command.runs.back();
    if (!bar_) {
      const bool measured = detail::has_measurement(run.report);
      tell_error(text(
          "run {} of {}: {}, {}", command.runs.size(), in_quotes(command.name),
          detail::duration_text(run.report.seconds),
          detail::Style{settings_.unit}.energy(
              measured ? run.report.measured_joules : run.report.estimated_joules, !measured)));
    }
    if (settings_.output.empty()) return;
    std::string samples;
    detail::samples_csv(run.report, [&](std::string_view row) { samples += row; });
    detail::replace_file(settings_.output / (run.recording + ".csv"), samples);
    // The summary grows, so it gets at most a hundredth of the time.
    if (const detail::Nanos begin = detail::now(); begin >= next_save_) {
      Bench so_far = bench;
      so_far.stopped = "it is still going, or was killed";
      detail::replace_file(settings_.output / detail::bench_summary_name, bench_json(so_far));
      next_save_ = begin + 100 * (detail::now() - begin);
    }
  }

  void clear() const {
    if (bar_) tell("\r\x1b[K");
  }

 private:
  const detail::Settings& settings_;
  bool bar_;
  detail::Nanos start_ = detail::now();
  detail::Nanos next_save_{};
};

void claim_folder(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && !detail::list_folder(folder).empty()) {
    throw Error(in_quotes(folder.native()) + " already holds files, which are never overwritten",
                "Choose a new or empty folder");
  }
  if (error)
    throw detail::SystemError(error.value(), "cannot make " + in_quotes(folder.native()),
                              "Choose a folder that you can write to");
  detail::check_replaceable(folder / detail::bench_summary_name);
}

bool can_draw(const Bench& bench) {
  return bench.stopped != "interrupted" &&
         std::ranges::any_of(bench.commands, [&](const detail::BenchCommand& command) {
           return spread_of(compared_metric(bench), command, bench).has_value();
         });
}

void keep(const detail::SignalGate& gate, const Bench& bench, const detail::Settings& settings) {
  const Path& folder = settings.output;
  const detail::Style style{settings.unit};
  detail::replace_file(folder / detail::bench_summary_name, bench_json(bench));
  detail::replace_file(folder / "summary.md", bench_markdown(bench, style));
  detail::replace_file(folder / "summary.txt", bench_text(bench, style));
  if (!can_draw(bench)) return;
  const detail::FigureInput input = detail::load_figure_input(folder, {}, detail::Settings{});
  if (!draw(gate, figure_data(input, settings.unit),
            {{"all", folder / "report.html"}, {"all", folder / "report.png"}})) {
    tell_error(text("no plots were drawn, because they need matplotlib and Jinja2. {}.",
                    how_to_get_plots));
  }
}

}  // namespace

int bench_command(const Arguments& arguments) {
  const detail::Settings& settings = arguments.settings;
  const detail::BenchOptions options = bench_options(arguments);
  const Path markdown = arguments.option("markdown").value_or("");
  if (markdown == "-" && settings.json == "-")
    throw UsageError("--json and --markdown both want standard output", "Give one of them a file");
  const Path plot = picture_named(arguments.option("plot").value_or(""));
  const detail::SignalGate gate;
  const detail::Selection selection = discover_patiently(gate, settings.wanted, 1);
  if (!settings.output.empty()) claim_folder(settings.output);
  check_target(settings.json);
  check_target(markdown);
  check_target(plot);

  Progress progress(settings, is_terminal(STDERR_FILENO) && !options.show_output);
  const Bench bench = run_bench(gate, selection, settings, options, progress);
  progress.clear();
  // One output that fails must not cost the others.
  int status = bench.stopped.empty() ? 0 : 1;
  const auto attempt = [&](const auto& write) {
    try {
      write();
    } catch (const Error& error) {
      tell_error(error.what());
      status = 1;
    }
  };
  attempt([&] {
    if (markdown == "-") return print(bench_markdown(bench, {settings.unit}));
    show_summary(settings, bench_text(bench, summary_style(settings)));
  });
  if (!markdown.empty() && markdown != "-")
    attempt([&] { detail::replace_file(markdown, bench_markdown(bench, {settings.unit})); });
  attempt([&] { write_json(settings, bench_json(bench)); });
  if (!settings.output.empty()) attempt([&] { keep(gate, bench, settings); });
  if (!plot.empty() && can_draw(bench)) {
    attempt([&] {
      draw_picture(gate, figure_data(figure_input_of(bench), settings.unit), {"all", plot});
    });
  }
  if (!bench.last_output.empty())
    tell("\nThe command's output ended with:\n  " + detail::join(bench.last_output, "\n  ") + "\n");
  if (!bench.stopped.empty()) tell_error("stopped early: " + bench.stopped + ".");
  return status;
}

}  // namespace joulemark::cli
