#include "import/smi_columns.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "import/smi_guess.h"
#include "import/smi_table.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t lines_to_search = 200;
constexpr const char* how_to_log =
    "Log with: nvidia-smi --query-gpu=timestamp,index,power.draw --format=csv -lms 100";

using Names = std::initializer_list<std::string_view>;

// Each list is in order of preference. The default power reading is first because it is the one
// that misses the least; the instant one of an A100 or H100 sees a quarter of the time.
const Names power_names{
    "power.draw",           "power.draw.average",   "power.draw.instant", "pwr",  "socket.power",
    "current.socket.power", "average.socket.power", "power.usage",        "power"};
const Names amd_names{
    "socket.power", "current.socket.power", "average.socket.power", "gfx.voltage", "gfx.clock",
    "gfx.clk"};
const Names time_names{"timestamp", "time", "datetime"};
const Names uuid_names{"uuid", "gpu.uuid"};
const Names model_names{"name", "gpu.name"};

class Headings {
 public:
  explicit Headings(const Cells& cells) {
    for (const std::string_view cell : cells) headings_.push_back(parse_heading(cell));
  }

  [[nodiscard]] std::vector<SmiColumn> all(Names names) const {
    std::vector<SmiColumn> columns;
    for (const std::string_view name : names) {
      const auto found = std::ranges::find(headings_, name, &Heading::name);
      if (found == headings_.end()) continue;
      columns.push_back(
          {static_cast<std::size_t>(found - headings_.begin()), found->name, found->unit});
    }
    return columns;
  }

  [[nodiscard]] std::optional<std::size_t> position(Names names) const {
    const auto columns = all(names);
    return columns.empty() ? std::nullopt : std::optional(columns.front().position);
  }

 private:
  std::vector<Heading> headings_;
};

/// Older cards log "[N/A]" for the newer power fields, and the other way round.
SmiColumn best_power(const std::vector<SmiColumn>& candidates, LineReader& lines, char separator) {
  std::size_t best = candidates.size();
  Cells cells;
  for (std::size_t i = 0; i < lines_to_search && best > 0; ++i) {
    const auto line = lines.next();
    if (!line) break;
    split_cells(*line, separator, cells);
    for (std::size_t rank = 0; rank < best; ++rank) {
      const std::size_t at = candidates[rank].position;
      if (at < cells.size() && parse_cell_number(cells[at])) best = rank;
    }
  }
  return candidates[best % candidates.size()];
}

void assign_columns(const Headings& headings, SmiColumn power, SmiLayout& layout) {
  layout.time = headings.position(time_names);
  const std::map<std::string, Nanos> units{{"ns", 1ns}, {"us", 1us}, {"µs", 1us},   {"ms", 1ms},
                                           {"s", 1s},   {"sec", 1s}, {"min", 1min}, {"h", 1h}};
  if (const auto unit =
          layout.time ? units.find(lower(headings.all(time_names).front().unit)) : units.end();
      unit != units.end())
    layout.time_unit = unit->second;
  layout.host = headings.position({"host", "hostname", "node"});
  layout.amd = headings.position(amd_names).has_value();
  if (layout.time && !headings.position({"timestamp", "datetime"}))
    layout.date = headings.position({"date"});
  layout.uuid = headings.position(uuid_names);
  layout.name = headings.position(model_names);
  // A shell loop that asks for one GPU at a time gets index 0 for each, and adds its own "gpu".
  layout.identity = headings.position({"gpu", "index"});
  layout.identity_is_index = layout.identity.has_value();
  if (!layout.identity) {
    layout.identity = headings.position(
        {"uuid", "gpu.uuid", "pci.bus.id", "gpu.bus.id", "pci.bus", "serial", "gpu.serial"});
  }
  if (const auto limits = headings.all({"enforced.power.limit", "power.limit"}); !limits.empty())
    layout.limit = limits.front();
  layout.quantities.emplace_back(Quantity::power, std::move(power));
  const auto add = [&](Quantity quantity, Names names) {
    const auto columns = headings.all(names);
    if (!columns.empty()) layout.quantities.emplace_back(quantity, columns.front());
  };
  add(Quantity::utilization, {"utilization.gpu", "utilization", "sm", "gfx.activity", "gfx"});
  add(Quantity::memory, {"memory.used", "memory", "fb", "used.vram", "vram.used"});
  add(Quantity::temperature, {"temperature.gpu", "temperature", "gtemp", "temp", "hotspot",
                              "hotspot.temperature", "edge"});
  add(Quantity::clock, {"clocks.current.sm", "clocks.sm", "clocks.current.graphics", "clocks.gr",
                        "pclk", "gfx.0.clk", "gfx.clk", "gfx.clock"});
  add(Quantity::memory_clock, {"clocks.current.memory", "clocks.mem", "mclk", "mem.0.clk"});
  add(Quantity::throttle, {"clocks.event.reasons.active", "clocks.throttle.reasons.active"});
}

SmiLayout named_by_user(const Path& path, const std::vector<std::string>& names) {
  const Headings headings(Cells(names.begin(), names.end()));
  const auto power = headings.all(power_names);
  if (power.empty()) {
    throw UsageError("--columns names no power column",
                     "Name the columns in order, as in --columns time,gpu,power");
  }
  SmiLayout layout;
  LineReader lines(path);
  Cells cells;
  while (const auto line = lines.next()) {
    layout.separator = data_separator_of(*line);
    split_cells(*line, layout.separator, cells);
    layout.width = cells.size();
    const std::size_t at = power.front().position;
    if (cells.size() >= names.size() && at < cells.size() && parse_cell_number(cells[at])) {
      layout.header_line = lines.number() - 1;
      assign_columns(headings, power.front(), layout);
      return layout;
    }
    if (lines.number() > lines_to_search) break;
  }
  throw Error(text("no row of {} has {} columns with a number for power", in_quotes(path.native()),
                   names.size()),
              "Correct --columns");
}

std::optional<SmiLayout> as_drawn(const Path& path) {
  SmiTable table;
  Cells cells;
  LineReader lines(path);
  for (auto line = lines.next(); line && lines.number() <= lines_to_search; line = lines.next()) {
    if (!table.take(*line, cells)) continue;
    const Headings headings(Cells(SmiTable::headings.begin(), SmiTable::headings.end()));
    SmiLayout layout{.drawn = true, .width = cells.size()};
    assign_columns(headings, headings.all(power_names).front(), layout);
    if (cells.front().empty()) layout.time.reset();
    return layout;
  }
  return std::nullopt;
}

/// `nvidia-smi dmon` aligns its columns with spaces.
char header_separator_of(std::string_view line) {
  const char separator = separator_of(line);
  Cells cells;
  split_cells(line, separator, cells);
  if (cells.size() > 1) return separator;
  split_cells(line, ' ', cells);
  return cells.size() > 2 && Headings(cells).position({"pwr", "sm", "fb"}) ? ' ' : separator;
}

SmiLayout named_by_content(const Path& path) {
  if (auto layout = as_drawn(path)) return *layout;
  LineReader lines(path);
  Cells cells;
  bool blank = true;
  bool other_header = false;
  while (const auto line = lines.next()) {
    if (lines.number() > lines_to_search) break;
    SmiLayout layout{.separator = header_separator_of(*line), .header_line = lines.number()};
    split_cells(uncommented(*line), layout.separator, cells);
    const Headings headings(cells);
    blank = blank && cells.empty();
    other_header = other_header ||
                   headings.position({"timestamp", "utilization.gpu", "memory.used", "sm", "fb"});
    const auto power = headings.all(power_names);
    // A title may well say "Power".
    if (power.empty() || (cells.size() == 1 && power.front().name == "power")) continue;
    layout.width = cells.size();
    layout.headings.assign(cells.begin(), cells.end());
    assign_columns(headings, best_power(power, lines, layout.separator), layout);
    return layout;
  }
  const std::string file = in_quotes(path.native());
  if (blank) throw Error(file + " is empty", how_to_log);
  if (other_header)
    throw Error(file + " has no power column, such as power.draw or pwr", how_to_log);
  const std::vector<std::string> names = guess_columns(path);
  if (names.empty()) {
    throw Error(
        file +
            " is no recording or known log, and has no header or units that tell its columns apart",
        "For a log without a header, name its columns, as in --columns time,gpu,power");
  }
  SmiLayout layout = named_by_user(path, names);
  if (names.back() == "temperature") layout.inferred = join(names, ",");
  return layout;
}

}  // namespace

std::string_view uncommented(std::string_view line) {
  const std::size_t start = line.find_first_not_of(' ');
  return start < line.size() && line[start] == '#' ? line.substr(start + 1) : line;
}

SmiLayout find_layout(const Path& path, const ImportOptions& options) {
  SmiLayout layout =
      options.columns.empty() ? named_by_content(path) : named_by_user(path, options.columns);
  if (!layout.time && !options.interval) {
    throw Error(text("{} has no timestamp column", in_quotes(path.native())),
                "Give the time between its readings, as in --interval 1s");
  }
  return layout;
}

}  // namespace joulemark::detail::inline import_folder
