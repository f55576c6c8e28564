// The line formats of tools that measure CPUs and whole machines.

#include <algorithm>
#include <map>
#include "base/text.h"
#include "import/line_formats.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// Unix times keep their microseconds.
std::string seconds_text(Nanos time) { return text("{:.6f}", seconds(time)); }

// MLPerf's spl.txt, from SPEC's PTDaemon. With several channels, the first watts are their sum.
//   Time,03-20-2024 09:00:00.000,Watts,80.000000,Volts,230.000000,...
class PowerDaemonLog final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    Cells cells;
    split_cells(line, data_separator_of(line), cells);
    if (cells.size() < 5 || lower(cells[0]) != "time" || lower(cells[2]) != "watts" ||
        lower(cells[4]) != "volts")
      return no_row((contains(line, ":") && contains(lower(line), "watts") &&
                     contains(lower(line), "volts")) ||
                    (cells.size() > 4 && lower(cells[0]) == "time" && contains(cells[1], ":")));
    return {{"timestamp", std::string(cells[1])}, {"Wall power [W]", std::string(cells[3])}};
  }
};

// Each sample has the mean power of the time that has elapsed.
//   *** Sampled system activity (Thu Mar  5 12:00:00 2026 +0800) (503.12ms elapsed) ***
//   CPU Power: 1234 mW
class Powermetrics final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    const std::string lowered = lower(trim(line));
    // The summary repeats all that came before.
    if (contains(lowered, "system activity") ||
        (contains(lowered, "ms elapsed") && contains(lowered, "***"))) {
      in_summary_ = contains(lowered, "summary");
      Fields done = end();
      if (!in_summary_) begin(lowered);
      return done;
    }
    const std::size_t colon = lowered.find(':');
    const std::string label(trim(lowered.substr(0, std::min(colon, lowered.find('(')))));
    const std::map<std::string, std::string> titles{
        {"cpu power", "CPU"},
        {"gpu power", "GPU"},
        {"ane power", "Neural engine"},
        {"dram power", "DRAM"},
        {"combined power", "Combined"},
        {"package power", "Combined"},
        {"intel energy model derived package power", "CPU"}};
    const auto title = titles.find(label);
    // The GPU's power stands twice, and the first one is in the combined figure.
    if (title == titles.end() || in_summary_) return {};
    if (fields_.empty() || !lowered.ends_with('w')) return no_row(true);
    fields_.emplace_back(title->second + " power, interval [W]", trim(lowered.substr(colon + 1)));
    return {};
  }

  Fields end() override {
    Fields done = std::exchange(fields_, {});
    return done.size() > 2 ? done : Fields();
  }

 private:
  /// Its dates are whole seconds, so the times are summed for as long as they agree.
  void begin(const std::string& line) {
    const std::vector<std::string> pieces = split(line, '(');
    const auto within = [&](std::size_t index, const char* end) {
      return pieces[index].substr(0, pieces[index].find(end));
    };
    const auto date =
        pieces.size() == 3 ? parse_timestamp(within(1, ")"), DateOrder::month_first) : std::nullopt;
    const std::string length = date ? within(2, "ms") : "";
    const auto elapsed = parse_cell_number(length);
    if (!date || !elapsed || elapsed->value <= 0 || elapsed->value > 1e9) return;
    const Nanos span = nanos(Seconds(elapsed->value / 1e3));
    time_ = abs(time_ + span - date->time - 500ms) < 2s ? time_ + span : date->time + 500ms;
    fields_ = {{"timestamp", seconds_text(time_)}, {span_heading, seconds_text(span)}};
  }

  Nanos time_{};
  bool in_summary_ = false;
  Fields fields_;
};

// With -I, a time comes first; with -x, there are separators; and --per-socket adds "S0 1".
//        1,200.50 Joules power/energy-pkg/
//       20.000000000 seconds time elapsed
class PerfStat final : public LineFormat {
 public:
  Fields read(std::string_view line) override {
    const std::string lowered = lower(trim(line));
    Cells cells;
    if (contains(lowered, "seconds time elapsed")) {
      split_cells(lowered, ' ', cells);
      if (const auto length = parse_cell_number(cells.front()); length && !time_)
        span_ = length->value;
      return end();
    }
    const std::size_t unit = lowered.find("joules");
    const std::size_t event = lowered.find("/energy-");
    if (unit == 0 || unit == std::string::npos || event == std::string::npos || event < unit)
      return no_row((unit != std::string::npos || event != std::string::npos) &&
                    lowered.find_first_of("0123456789") == 0);
    const std::size_t before = lowered.find_last_not_of(" \"", unit - 1);
    const bool separated = before < unit && contains(",;|\t", lowered.substr(before, 1));
    const char separator = separated ? lowered[before] : ' ';
    split_cells(std::string_view(lowered).substr(0, separated ? before : unit), separator, cells);
    const std::optional<double> time = take_time(cells);
    if (time_ && !time) return {};  // With --summary, the intervals' sum follows them.
    const std::string title = title_of(lowered.substr(event + 8), take_socket(cells));
    const bool again = std::ranges::count(fields_, title, &Fields::value_type::first) > 0;
    Fields done = time != time_ || again ? end() : Fields();
    if (fields_.empty() && time) span_ = *time - (time > time_ ? time_.value_or(0) : 0);
    time_ = time;
    // Its decimal comma may also be the separator.
    std::string joules = join({cells.begin(), cells.end()}, separator == ' ' ? "" : ",");
    // The mark for thousands is a Swiss apostrophe, or a comma that a spreadsheet took for a
    // separator.
    std::erase_if(joules, [](char c) { return c == ';' || static_cast<unsigned char>(c) > 127; });
    fields_.emplace_back(title, joules);
    return done;
  }

  Fields end() override {
    Fields done = std::exchange(fields_, {});
    const auto span = std::exchange(span_, std::nullopt);
    if (done.empty() || !span) return done;
    total_ += *span;
    done.insert(done.end(),
                {{"time [s]", text("{:.9f}", total_)}, {span_heading, text("{:.9f}", *span)}});
    return done;
  }

 private:
  /// A time has six or more decimals, and joules have two.
  static std::optional<double> take_time(Cells& cells) {
    if (cells.size() < 2 ||
        cells.front().size() - std::min(cells.front().find_last_of(".,"), cells.front().size()) < 7)
      return std::nullopt;
    const auto time = parse_cell_number(cells.front());
    cells.erase(cells.begin());
    return time ? std::optional(time->value) : std::nullopt;
  }

  /// Numbers the sockets, dies, nodes or CPUs in their order. All but CPUs are followed by a count.
  std::string take_socket(Cells& cells) {
    if (cells.size() < 2 || cells.front().empty() || cells.front().front() < 'a' ||
        sockets_.size() > 256)
      return "0";
    const std::size_t number = sockets_.emplace(cells.front(), sockets_.size()).first->second;
    cells.erase(cells.begin(), cells.begin() + (cells.front().starts_with("cpu") ? 1 : 2));
    return std::to_string(number);
  }

  static std::string title_of(const std::string& event, const std::string& socket) {
    const std::string name = event.substr(0, event.find('/'));
    const std::string device = name == "pkg"   ? "CPU " + socket
                               : name == "ram" ? "RAM " + socket
                               : name == "psys"
                                   ? "Platform"
                                   : text("CPU {} {}", socket, name == "gpu" ? "uncore" : name);
    return device + " energy, interval [J]";
  }

  std::map<std::string, std::size_t> sockets_;
  Fields fields_;
  std::optional<double> time_;  ///< As perf gives it, which starts anew in each run.
  std::optional<double> span_;
  double total_ = 0;
};

// The first row under a header sums all packages, over the interval. After a command, a line such
// as "5.003 sec" gives its length.
class Turbostat final : public LineFormat {
 public:
  explicit Turbostat(bool lists_packages) : lists_packages_(lists_packages) {}

  Fields read(std::string_view line) override {
    const std::string lowered = lower(trim(line));
    Cells cells;
    if (contains(lowered, "turbostat")) return {};  // The command that was typed.
    if (contains(lowered, "pkgwatt") || contains(lowered, "pkg_j")) {
      take_header(line);
      return {};
    }
    split_cells(lowered, ' ', cells);
    if (cells.size() == 2 && cells[1] == "sec") span_ = cells[0];
    split_cells(line, separator_, cells);
    if (cells.empty()) return {};
    const bool is_first = std::exchange(below_header_, false);
    const auto is_figure = [](std::string_view cell) {
      return parse_cell_number(cell).has_value();
    };
    if (titles_.empty())
      return no_row(std::ranges::count_if(cells, is_figure) > 2 &&
                    (std::ranges::count(cells, "-") > 0 || parse_number(cells.front()) > 1e9));
    if (cells.size() != titles_.size() || !is_figure(cells[last_reading_])) {
      if (is_first) expects_summary_ = !lists_packages_;
      return no_row(is_first ||
                    (!lists_packages_ && cells.size() == titles_.size() && cells.size() > 1));
    }
    if (!expects_summary_) return {};
    Fields fields;
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const bool place = titles_[index] == "place";
      if (place && cells[index] != "-" && has_summary_) return no_row(is_first);
      has_summary_ = has_summary_ || (place && cells[index] == "-");
      if (!place && !titles_[index].empty()) fields.emplace_back(titles_[index], cells[index]);
    }
    if (!span_.empty()) {
      total_ += parse_number(span_).value_or(0);
      fields.insert(fields.end(), {{"time [s]", text("{:.6f}", total_)},
                                   {span_heading, std::exchange(span_, {})}});
    }
    expects_summary_ = !lists_packages_;
    return fields;
  }

 private:
  void take_header(std::string_view line) {
    const std::map<std::string, std::string> devices{{"pkg", "CPU"},
                                                     {"cor", "CPU cores"},
                                                     {"gfx", "CPU uncore"},
                                                     {"ram", "RAM"},
                                                     {"sys", "Platform"}};
    Cells cells;
    split_cells(line, separator_ = separator_of(line), cells);
    if (cells.size() == 1 && contains(trim(line), " ")) split_cells(line, separator_ = ' ', cells);
    titles_.clear();
    bool is_turbostats = false;
    for (const std::string_view cell : cells) {
      const std::string name = lower(cell);
      const auto device = devices.find(name.substr(0, 3));
      const std::string unit = device == devices.end() ? "" : name.substr(3);
      std::string& title = titles_.emplace_back();
      if (unit == "watt") title = device->second + " power, interval [W]";
      if (unit == "_j") title = device->second + " energy, interval [J]";
      if (!title.empty()) last_reading_ = titles_.size() - 1;
      if (name == "time_of_day_seconds" || name == "timestamp" || name == "time")
        title = "timestamp";
      if (name == "cpu" || name == "core" || name == "package") title = "place";
      is_turbostats = is_turbostats || name == "pkgwatt" || (name == "pkg_j" && cell != name);
    }
    if (!is_turbostats) titles_.clear();
    expects_summary_ = below_header_ = true;
  }

  bool lists_packages_;
  char separator_ = '\t';
  std::vector<std::string> titles_;  ///< Empty for a column that is not used.
  std::size_t last_reading_ = 0;     ///< The last of those with power or energy.
  bool expects_summary_ = false;
  bool below_header_ = false;
  bool has_summary_ = false;
  std::string span_;
  double total_ = 0;
};

}  // namespace

std::unique_ptr<LineFormat> power_daemon_log() { return std::make_unique<PowerDaemonLog>(); }
std::unique_ptr<LineFormat> powermetrics() { return std::make_unique<Powermetrics>(); }
std::unique_ptr<LineFormat> perf_stat() { return std::make_unique<PerfStat>(); }
std::unique_ptr<LineFormat> turbostat(bool lists_packages) {
  return std::make_unique<Turbostat>(lists_packages);
}

}  // namespace joulemark::detail::inline import_folder
