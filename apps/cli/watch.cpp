#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"
#include "job.h"
#include "load/load.h"
#include "report/csv.h"
#include "report/summary.h"
#include "startup.h"

namespace joulemark::cli {
namespace {

using detail::Nanos;
using detail::Quantity;
using detail::Row;
using detail::text;
using namespace std::chrono_literals;

/// The state of things at one update of the display.
struct Moment {
  Report report;
  detail::RunTally tally;
  detail::RunPlacement placement;
};

Moment moment_of(detail::Session& session) {
  detail::TalliedRun run = session.snapshot();
  detail::Analysis analysis = detail::analyze({run});
  return {std::move(analysis.report), std::move(run.tally), std::move(analysis.placements.front())};
}

Row live_row(const DeviceReport& device, std::optional<Watts> watts, const detail::Status& status,
             const detail::Style& style) {
  const bool estimated = device.method == Method::estimate;
  const auto shown = [&](Quantity quantity, std::string_view unit) {
    const auto value = status[quantity].latest;
    return value ? text("{:.0f}{}", *value, unit) : "";
  };
  const auto memory = status[Quantity::memory].latest;
  std::string method(device.method ? detail::name_of(*device.method) : "unknown");
  if (device.band) method += ", " + style.band(*device.band);
  if (!device.in_total) method += ", not in total";
  return {
      device.id,
      detail::power_text(watts, estimated),
      style.energy(device.joules, estimated),
      shown(Quantity::utilization, "%"),
      memory ? detail::bytes_text(*memory) : "",
      shown(Quantity::temperature, " C"),
      shown(Quantity::clock, " MHz") + (status[Quantity::throttle].latest > 0 ? " throttled" : ""),
      method};
}

class Display {
 public:
  Display(const detail::Settings& settings, bool csv, Moment first)
      : style_(style_for(STDOUT_FILENO, settings)), previous_(std::move(first)) {
    // The first rows then reach back to the very start.
    for (detail::DeviceTally& device : previous_.tally.devices) device.curves.clear();
    for (DeviceReport& device : previous_.report.devices) device.gap = {};
    if (csv) print(csv_.emplace(previous_.report).header());
  }

  void show(Moment moment) {
    std::vector<Row> rows{
        {"device", "power", "energy", "busy", "memory", "temp", "clock", "method"}};
    std::string out;
    const Report& report = moment.report;
    for (std::size_t index = 0; index < moment.placement.devices.size(); ++index) {
      const DeviceReport& device = report.devices[moment.placement.devices[index].index];
      const detail::Status& status = moment.tally.devices[index].status;
      const auto basis = moment.placement.devices[index].basis;
      const detail::Spent change =
          basis ? moment.tally.devices[index].since(previous_.tally.devices[index], *basis)
                : detail::Spent{};
      const bool known = change.covered > 0ns;
      rows.push_back(live_row(device, change.mean(), status, style_));
      if (!csv_) continue;
      Seconds& start = written_until_[index];
      if (known)
        out += csv_->row({device, status, start, change.covered, device.method, change.joules},
                         report.labels);
      if (known) start += change.covered;
      const Seconds gap =
          device.gap - previous_.report.devices[moment.placement.devices[index].index].gap;
      if (gap <= 0s) continue;
      out += csv_->row({device, status, start, gap}, report.labels);
      start += gap;
    }
    if (!csv_) {
      const auto lines = detail::table_lines(std::move(rows), "lrrrrrrl");
      out = is_terminal(STDOUT_FILENO) ? redrawn(lines, report) : appended(lines, report);
    }
    print(out);
    previous_ = std::move(moment);
  }

 private:
  static std::string appended(const std::vector<std::string>& lines, const Report& report) {
    std::string out;
    for (const std::string& line : std::span(lines).subspan(1)) {
      out += text("{:9.2f} s  {}\n", report.seconds.count(), line);
    }
    return out;
  }

  std::string redrawn(std::vector<std::string> lines, const Report& report) {
    lines.push_back(text("{} so far; Ctrl-C stops", detail::duration_text(report.seconds)));
    // A line that wraps or scrolls away could not be drawn over.
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (size.ws_row > 1 && lines.size() >= size.ws_row) lines.resize(size.ws_row - 1);
    std::string out = drawn_ > 0 ? text("\x1b[{}F", drawn_) : "";
    for (std::string& line : lines) {
      if (size.ws_col > 1) line = line.substr(0, size.ws_col - 1);
      out += (&line == lines.data() ? style_.bold(line) : line) + "\x1b[K\n";
    }
    drawn_ = lines.size();
    return out + "\x1b[J";
  }

  detail::Style style_;
  std::optional<detail::SamplesCsv> csv_;
  Moment previous_;
  std::map<std::size_t, Seconds> written_until_;
  std::size_t drawn_ = 0;
};

bool reader_has_left() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) == 1;
}

}  // namespace

int watch_command(const Arguments& arguments) {
  detail::Settings settings = arguments.settings;
  const bool csv = arguments.choice("format") == "csv";
  const auto duration = arguments.option("duration");
  const Nanos length =
      duration ? detail::parse_duration(*duration, "--duration") : detail::latest_time;
  const Nanos refresh = settings.interval.value_or(1s);
  FollowedJob job(arguments);
  if (settings.wanted.scope == detail::JobScope::tree && !job.process())
    settings.wanted.scope = detail::JobScope::none;  // It has no command.
  settings.interval = std::min(refresh, detail::Settings::default_interval);

  const detail::SignalGate gate;
  detail::Selection selection = job.select(gate, settings.wanted, 1);
  detail::Session session(std::move(selection), settings,
                          job.prepare({.storage = prepare_outputs(settings)}));
  job.begin(session, std::nullopt);
  const auto stop = [&] {
    session.end(std::nullopt);
    job.end(session);
    session.stop();
  };
  const Nanos end = detail::now() + length;
  int status = 0;
  try {
    Display display(settings, csv, moment_of(session));
    for (Nanos next = detail::now(); next < end;) {
      next = std::min(std::max(next + refresh, detail::now()), end);
      if (!sleep_until(gate, next, job.process()) || next == end) break;
      session.read_now();
      display.show(moment_of(session));
    }
    stop();
    display.show(moment_of(session));
  } catch (const detail::SystemError& error) {
    if (!reader_has_left()) {  // As `watch | head` does, which is no failure.
      tell_error(error.what());
      status = 1;
    }
  }
  stop();
  const Report report = with_footprint(detail::own_report({session.snapshot()}), settings.rates);
  tell("\n" + summary(report, style_for(STDERR_FILENO, settings)));
  write_json(settings, to_json(report));
  return status;
}

}  // namespace joulemark::cli
