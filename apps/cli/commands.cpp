#include "commands.h"

#include "pipeline/pipeline.h"

namespace joulemark::cli {
namespace {

using detail::load_option_rows;
using detail::setting_rows;

std::vector<Option> rates() { return setting_rows("carbon-intensity price pue"); }

/// A setting that does something else here than when measuring.
Option reworded(std::string_view name, std::string_view help) {
  Option option = setting_rows(name).front();
  option.help = help;
  return option;
}

Option only_devices() { return reworded("devices", "use only these devices, such as gpu:0,cpu"); }

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const std::vector<Option>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Option> yardstick_rows() {
  return {{"compare", 0, "WHAT", "the devices' total, or the job's share of it", "total share"},
          {"region", 0, "NAME", "judge by this region, and not by the whole run"},
          {"per", 0, "UNIT", "judge by the energy for each unit of work, or each call"}};
}

std::vector<Option> following() {
  return {
      {"functions", 0, "", "say which functions spend the energy, with no marks"},
      {"pid", 0, "N", "the job is this running process, and its descendants", "", {}, 1, 1 << 22}};
}

std::vector<Option> measuring() {
  return joined({setting_rows("output json label devices sensors require interval no-estimates "
                              "unit job job-scope config"),
                 rates()});
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      {.name = "run",
       .summary = "measure a command",
       .operands = "-- COMMAND...",
       .completion = Completion::command,
       .options = joined(
           {following(),
            {{"no-beacons", 0, "", "with --functions, load nothing into PyTorch's processes"}},
            measuring()}),
       .details =
           R"(The summary goes to standard error. Totals cover whole devices, and the command's
share of each is shown beside them. The exit status is the command's: 126 or 127
if it cannot be started, 128+N after signal N, and 125 if joulemark fails first.
With --pid and no command, it measures until that process ends, or until Ctrl-C.

Examples:
  joulemark run -- python train.py
  joulemark run --functions -- python train.py
  joulemark run -o runs/a --label model=resnet -- python train.py
  joulemark run --require gpu --devices cuda:0 --json result.json -- ./bench
  srun joulemark run -o runs/b -- python train.py && joulemark report runs/b
)",
       .run = run_command},
      {.name = "bench",
       .summary = "repeat and compare commands",
       .operands = "'COMMAND'...",
       .completion = Completion::file,
       .options = joined(
           {{{"runs", 'r', "N", "measured runs of each command (default 10)", "", {}, 1, 10'000},
             {"warmup",
              'w',
              "N",
              "runs of each command before those (default 0)",
              "",
              {},
              0,
              10'000},
             {"name", 'n', "NAME", "what to call a command; repeat it for the next"},
             {"parameter-list", 'L', "NAME A,B", "sweep: put each value in place of {NAME}"},
             {"parameter-scan", 'P', "NAME MIN MAX", "the same for a range of numbers"},
             {"parameter-step-size", 'D', "STEP", "between those numbers (default 1)"},
             {"setup", 's', "COMMAND", "run this first, unmeasured"},
             {"prepare", 'p', "COMMAND", "run this before each run, unmeasured"},
             {"cleanup", 'c', "COMMAND", "run this last, even after a failure"}},
            yardstick_rows(),
            setting_rows("job-scope"),
            {{"calculate-idle", 0, "", "measure the idle power first"},
             {"idle-watts", 0, "WATTS", "state the idle power of the measured devices"},
             {"settle-timeout", 0, "TIME",
              "longest wait for rest after a run (default 15s; 0: none)"},
             {"show-output", 0, "", "pass the commands' output to standard error"},
             {"output", 'o', "DIR", "keep recordings, samples, summary and plots", "",
              Completion::folder}},
            setting_rows("json"),
            {{"markdown", 0, "FILE", "also write the summary as Markdown; - as for --json", "",
              Completion::file},
             {"plot", 0, "FILE", "draw the result as .png, .svg or .pdf", "", Completion::file}},
            setting_rows("label devices sensors require interval no-estimates unit config")}),
       .details =
           R"(Each command runs through `sh -c`, without input. They take turns, and each later
one is compared with the first. A command that fails, or Ctrl-C, ends the bench
with status 1 and the summary of the finished runs.

Examples:
  joulemark bench 'python old.py' 'python new.py'
  joulemark bench --runs 5 --warmup 1 --calculate-idle -o results ./train
  joulemark bench -L batch 16,32,64 --plot sweep.png 'python train.py --batch {batch}'
)",
       .run = bench_command},
      {.name = "report",
       .summary = "analyze recordings, or logs of other tools",
       .operands = "PATH...",
       .completion = Completion::file,
       .options = joined(
           {{{"format", 0, "FORMAT", "text, json, csv, trace for Perfetto, speedscope or pprof",
              "text json csv trace speedscope pprof"},
             {"by", 0, "WHAT", "CSV by device, region, request or function, not samples",
              "device region request function"}},
            setting_rows("json label"),
            {only_devices()},
            setting_rows("no-estimates unit config"),
            rates(),
            load_option_rows()}),
       .details = R"(Several paths are reported as one job, in which each device counts once.

Examples:
  joulemark report runs/a
  joulemark report runs/a --format csv > samples.csv
  nvidia-smi --query-gpu=timestamp,index,power.draw --format=csv -lms 100 > log.csv
  joulemark report log.csv --unit Wh
  joulemark report log.csv --regions regions.csv
  joulemark report log.csv --requests requests.csv
  joulemark report emissions.csv --carbon-intensity 350 --pue 1.2
  joulemark report runs/a --format trace > trace.json
)",
       .run = report_command},
      {.name = "plot",
       .summary = "draw an HTML report or a picture",
       .operands = "PATH...",
       .completion = Completion::file,
       .options = joined(
           {{{"output", 'o', "FILE", "a .html, .png, .svg or .pdf file", "", Completion::file},
             {"tensorboard", 0, "DIR", "write figures and samples for TensorBoard", "",
              Completion::folder},
             {"figure", 0, "NAME", "only one, such as timeline, regions, layers or sweep",
              "all timeline devices regions calls layers serving runs sweep"}},
            setting_rows("label"),
            {only_devices()},
            setting_rows("no-estimates unit config"),
            rates(),
            load_option_rows()}),
       .details =
           R"(A path is a recording, a log, a bench or a JSON result. Several are shown side by
side. It needs the Python package's `plot` extra.

Examples:
  joulemark plot runs/a -o report.html
  joulemark plot log.csv --regions regions.csv --figure timeline -o power.pdf
  joulemark plot runs/a runs/b -o both.png
)",
       .run = plot_command},
      {.name = "diff",
       .summary = "compare two results, whole and by region",
       .operands = "OLD NEW",
       .completion = Completion::file,
       .options = joined(
           {{{"fail-above", 0, "PERCENT", "exit 3 if energy rose by more than this, such as 5%"}},
            yardstick_rows(),
            setting_rows("json"),
            {only_devices()},
            setting_rows("unit config"),
            load_option_rows()}),
       .details =
           R"(Each is a recording, a log, a bench or a JSON result. Measured energy is compared,
and estimates only where nothing was measured. With --fail-above, the status is 4
if the results cannot tell.

Examples:
  joulemark diff runs/a runs/b
  joulemark diff main.json branch.json --fail-above 5%
)",
       .run = diff_command},
      {.name = "watch",
       .summary = "show power, memory and energy live",
       .options = joined(
           {{{"interval", 0, "TIME", "time between updates (default 1s)"},
             {"duration", 0, "TIME", "stop after this long, and not at Ctrl-C"},
             {"format", 0, "FORMAT", "text (a table, or lines in a pipe) or csv", "text csv"}},
            following(),
            setting_rows("output json label devices sensors require no-estimates unit job config"),
            rates()}),
       .details = R"(The total energy goes to standard error at the end.

Examples:
  joulemark watch
  joulemark watch --devices gpu --interval 200ms --format csv > power.csv
  joulemark watch --duration 1min -o idle
  joulemark watch --pid 4242 --functions --duration 30s
)",
       .run = watch_command},
      {.name = "tune",
       .summary = "find and hold the best GPU power limit or clock for a command",
       .operands = "-- COMMAND...",
       .completion = Completion::command,
       .options = joined(
           {{{"max-slowdown", 0, "N%", "use the least energy within this much more time"},
             {"eta", 0, "WEIGHT", "or weigh energy (1) against time (0); default 0.5"},
             {"clocks", 0, "", "tune the clock, in place of the power limit"},
             {"step", 0, "NAME", "the region that is one step (default step)"},
             {"wait-steps", 0, "N", "steps before anything is done (default 1)"},
             {"warmup-steps", 0, "N", "least steps after a change (default 10)"},
             {"measured-steps", 0, "N", "least steps to measure a setting (default 40)"},
             {"limit-step", 0, "WATTS", "between two limits (default 25)"},
             {"clock-step", 0, "MHZ", "between two clocks (default 30)"},
             {"exhaustive", 0, "", "probe every setting"},
             {"cache", 0, "FILE", "keep curves there, and reuse them", "", Completion::file},
             {"workload", 0, "NAME", "its key in the cache (default: a hash of the command)"},
             {"plot", 0, "FILE", "draw the curve as .png, .svg or .pdf", "", Completion::file}},
            measuring()}),
       .details =
           R"(It measures the command as `run` does, and tunes the GPUs that it uses, or those
that --devices names. The command must mark each of its steps as a region.
Settings take joulemarkd or root. They go back however the command ends.

Examples:
  joulemark tune --max-slowdown 5% -- ./train
  joulemark tune --devices cuda:0 --cache limits.json --plot curve.png -- ./train
)",
       .run = tune_command},
      {.name = "restore",
       .summary = "undo GPU settings that a crash has left",
       .details = R"(That is needed only if a program was killed together with its guardian. It puts
back what was there before, and leaves alone a GPU that is still held. Run it as
the user who ran that program, which is usually root.

Examples:
  joulemark restore
)",
       .run = restore_command},
      {.name = "leases",
       .summary = "list or revoke joulemarkd's leases of GPU settings",
       .options = {{"revoke", 0, "GPU", "end this GPU's lease, and restore its settings"}},
       .details =
           R"(Any member of joulemarkd's group may list them, and root may revoke one. The job
that held it goes on, untuned. Name the GPU as the list does.

Examples:
  joulemark leases
  sudo joulemark leases --revoke gpu:0
)",
       .run = leases_command},
      {.name = "plan",
       .summary = "GPU clocks for a pipeline-parallel job",
       .operands = "PROFILE.csv",
       .completion = Completion::file,
       .options = joined(
           {{{"blocking-watts", 0, "W", "what one GPU draws while it waits"},
             {"microbatches",
              0,
              "N",
              "how many there are in an iteration",
              "",
              {},
              1,
              detail::most_operations},
             {"schedule", 0, "NAME", "1f1b (default), gpipe or interleaved",
              "1f1b gpipe interleaved"},
             {"chunks", 0, "N", "stages on each GPU, if interleaved (default 2)", "", {}, 2, 1024},
             {"order", 0, "FILE", "or any schedule, as a CSV of operations", "", Completion::file},
             {"deadline", 0, "TIME", "default: the time at the highest clocks"},
             {"plot", 0, "FILE", "draw the frontier and the schedule", "", Completion::file}},
            setting_rows("json unit")}),
       .details =
           R"(The profile has the columns stage, instruction (forward or backward), frequency,
time and energy, in MHz, seconds and joules. Nothing is set on any GPU.

Examples:
  joulemark plan profile.csv --microbatches 12 --blocking-watts 83.6
  joulemark plan profile.csv --order order.csv --blocking-watts 70 --deadline 2.9s --json -
)",
       .run = plan_command},
      {.name = "metrics",
       .summary = "serve energy counters to Prometheus",
       .options =
           joined({{{"listen", 0, "HOST:PORT", "where to serve (default 127.0.0.1:9877)"},
                    {"textfile", 0, "FILE", "write a file for node_exporter, and serve nothing", "",
                     Completion::file},
                    {"every", 0, "TIME", "time between two writes of that file (default 15s)"},
                    {"label", 0, "KEY=VALUE", "add a label to every series; may be repeated"}},
                   setting_rows("devices sensors require"),
                   {{"interval", 0, "TIME", "time between readings (default and least: 100ms)"}},
                   setting_rows("no-estimates config")}),
       .details = R"(It runs until it is stopped, and needs the Python package's `metrics` extra.

Examples:
  joulemark metrics
  joulemark metrics --listen 0.0.0.0:9877 --label cluster=west
  joulemark metrics --textfile /var/lib/node_exporter/joulemark.prom
)",
       .run = metrics_command},
      {.name = "proxy",
       .summary = "measure a language-model server by request and by token",
       .options = joined(
           {{{"upstream", 0, "URL", "the OpenAI-compatible server"},
             {"listen", 0, "HOST:PORT", "where to serve (default 127.0.0.1:9879)"},
             {"timeout", 0, "TIME", "longest silence of the server (default 10min)"},
             {"max-token-latency", 0, "TIME", "lower the GPU's clock while tokens come this fast"},
             {"max-first-token", 0, "TIME", "the same for the time to the first token"}},
            setting_rows(
                "output json label devices sensors require interval no-estimates unit config")}),
       .details =
           R"(Run it on the server's machine, and point the clients at it. Prometheus finds its
counters at /joulemark/metrics. It prints the report when it is stopped, and needs
the Python package's `proxy` extra. Setting clocks takes joulemarkd or root.
Examples:
  joulemark proxy --upstream http://127.0.0.1:8000 -o runs/serving
  joulemark proxy --upstream http://127.0.0.1:8000 --max-token-latency 50ms --max-first-token 1s
)",
       .run = proxy_command},
      {.name = "server",
       .summary = "keep a team's batch-size searches",
       .options = {{"listen", 0, "HOST:PORT", "where to serve (default 127.0.0.1:9878)"},
                   {"database", 0, "PLACE", "a SQLite file (default joulemark.db), or a URL", "",
                    Completion::file},
                   {"token-file", 0, "FILE", "holds the token that clients must give", "",
                    Completion::file}},
       .details = R"(It runs until it is stopped, and needs the Python package's `server` extra.
JOULEMARK_DATABASE and JOULEMARK_TOKEN stand in for the last two options.
Without a token, it listens only on loopback, and makes one that your own clients find.

Examples:
  joulemark server
  joulemark server --listen 0.0.0.0:9878 --token-file token --database postgresql://db/energy
)",
       .run = server_command},
      {.name = "mark",
       .summary = "begin or end a region, from a shell script",
       .operands = "begin|end NAME",
       .choices = "begin end",
       .options = {{"work", 0, "UNIT=N", "the amount of work in the region; may be repeated"}},
       .details = R"(Under `joulemark run`, the summary then has the region's energy. When nothing
records, it does nothing and exits 0.

Examples:
  joulemark mark begin build; make; joulemark mark end build
  joulemark mark end convert --work files=120
)",
       .run = mark_command},
      {.name = "doctor",
       .summary = "say what can be measured here, and how to get the rest",
       .options = setting_rows("json sensors require config"),
       .details = R"(It reads every sensor for about a second, and changes nothing.

Examples:
  joulemark doctor
  joulemark doctor --require gpu,cpu --json doctor.json
)",
       .run = doctor_command},
      {.name = "completion",
       .summary = "print a script that completes joulemark in a shell",
       .operands = "bash|zsh|fish",
       .choices = "bash zsh fish",
       .details = R"(Examples:
  source <(joulemark completion bash)     # in ~/.bashrc
  source <(joulemark completion zsh)      # in ~/.zshrc, after compinit
  joulemark completion fish | source      # in ~/.config/fish/config.fish
)",
       .run = completion_command},
  };
  return all;
}

}  // namespace joulemark::cli
