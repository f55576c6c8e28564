#include "import/log_layout.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "import/log_guess.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t lines_to_search = 200;
constexpr std::size_t most_columns = 4096;

using Titles = std::vector<std::string>;

/// Each list of names is in order of preference.
class Headings {
 public:
  explicit Headings(const Titles& titles) {
    for (const std::string& title : titles) headings_.push_back(parse_heading(title));
  }

  [[nodiscard]] std::optional<LogColumn> first(std::string_view names) const {
    for (const std::string& name : split(names, ' ')) {
      const auto found = std::ranges::find(headings_, name, &Heading::name);
      if (found != headings_.end())
        return LogColumn{static_cast<std::size_t>(found - headings_.begin()), found->name,
                         found->unit};
    }
    return std::nullopt;
  }
  [[nodiscard]] std::optional<std::size_t> position(std::string_view names) const {
    const auto column = first(names);
    return column ? std::optional(column->position) : std::nullopt;
  }

 private:
  std::vector<Heading> headings_;
};

std::vector<EnergyColumn> energy_columns(const Titles& titles) {
  std::vector<EnergyColumn> columns;
  for (std::size_t position = 0; position < std::min(titles.size(), most_columns); ++position) {
    if (const auto heading = energy_heading(titles[position]))
      columns.push_back({position, titles[position], *heading});
  }
  const auto is_unsure = [](const EnergyColumn& column) { return !column.heading.sure; };
  if (!std::ranges::all_of(columns, is_unsure)) std::erase_if(columns, is_unsure);
  return columns;
}

bool is_time(std::string_view cell) {
  return parse_timestamp(cell, DateOrder::month_first) ||
         parse_timestamp(cell, DateOrder::day_first) || parse_time_of_day(cell);
}

/// The best column that holds a time in the `row`, or else the best that claims to.
void assign_time(const Titles& titles, const Titles& row, LogLayout& layout) {
  const auto date = Headings(titles).position("date");
  const auto cell = [&](std::size_t position) {
    return position < row.size() ? row[position] : "";
  };
  int best = 100;
  for (std::size_t position = 0; position < std::min(titles.size(), most_columns); ++position) {
    auto heading = time_heading(titles[position]);
    // As the index of a table from pandas.
    if (!heading && contains(cell(position), ":") && is_time(cell(position))) heading = {.rank = 4};
    if (!heading) continue;
    const int rank =
        heading->rank +
        (is_time(cell(position)) && (position != date || cell(position).size() > 8) ? 0 : 10);
    if (rank >= best) continue;
    std::tie(best, layout.time, layout.time_heading) = std::tuple(rank, position, *heading);
  }
  if (date && layout.time && layout.time != date && parse_time_of_day(cell(*layout.time)))
    layout.date = date;
}

void assign_identity(const Headings& headings, const Titles& row, LogLayout& layout) {
  layout.host = headings.position("host hostname node node.name machine");
  layout.uuid = headings.position("uuid gpu.uuid");
  layout.name = headings.position("name gpu.name");
  // A shell loop that asks for one GPU at a time gets index 0 for each, and adds its own "gpu".
  layout.identity =
      headings.position("gpu gpu.id gpuid gpu.index gpu.idx gpuindex device.index index");
  layout.identity_is_index = layout.identity.has_value();
  if (!layout.identity)
    layout.identity =
        headings.position("uuid gpu.uuid pci.bus.id gpu.bus.id pci.bus serial gpu.serial");
  if (layout.identity) return;
  layout.identity =
      headings.position("device device.id sensor component domain zone rail channel socket");
  const bool numbered =
      layout.identity < row.size() && layout.identity && number_after(row[*layout.identity], "");
  layout.identity_is_index = numbered && layout.identity == headings.position("device device.id");
  layout.identity_is_label = layout.identity && !layout.identity_is_index;
}

void assign_status(const Headings& headings, LogLayout& layout) {
  layout.limit = headings.first("enforced.power.limit power.limit");
  const auto add = [&](Quantity quantity, std::string_view names) {
    if (const auto column = headings.first(names)) layout.status.emplace_back(quantity, *column);
  };
  add(Quantity::utilization,
      "utilization.gpu utilization sm gfx.activity gfx gpu.utilization gpu.load gputl");
  add(Quantity::memory, "memory.used memory fb used.vram vram.used");
  add(Quantity::temperature,
      "temperature.gpu gpu.temperature temperature gtemp temp hotspot hotspot.temperature edge "
      "tmptr");
  add(Quantity::clock,
      "clocks.current.sm clocks.sm clocks.current.graphics clocks.gr pclk gfx.0.clk gfx.clk "
      "gfx.clock gpu.clock smclk");
  add(Quantity::memory_clock, "clocks.current.memory clocks.mem mclk mem.0.clk");
  add(Quantity::throttle, "clocks.event.reasons.active clocks.throttle.reasons.active");
}

/// `row` is the first that has readings, or empty.
void assign_columns(const Titles& titles, const Titles& row, LogLayout& layout) {
  const Headings headings(titles);
  assign_time(titles, row, layout);
  assign_identity(headings, row, layout);
  assign_status(headings, layout);
  layout.decimal_comma =
      layout.separator != ',' && std::ranges::any_of(row, [](const std::string& cell) {
        return contains(cell, ",") && !contains(cell, ".") && parse_cell_number(cell);
      });
  const bool nvidia =
      headings.position("power.draw power.draw.average power.draw.instant pwr").has_value();
  const bool amd = headings.position("gfx.voltage gfx.clock gfx.clk") ||
                   (layout.identity_is_index &&
                    headings.position("socket.power current.socket.power average.socket.power"));
  layout.of_gpus = layout.of_gpus || nvidia || amd ||
                   (layout.identity && !layout.identity_is_label) ||
                   std::ranges::any_of(titles, speaks_of_gpu);
  if (nvidia || amd || (layout.of_gpus && layout.header_line == 0 && !layout.format))
    layout.maker = amd ? "AMD" : "NVIDIA";
  for (EnergyColumn& column : layout.energies) {
    Consumer& consumer = column.heading.consumer;
    if (amd && consumer.kind == "cpu") consumer.kind.clear();  // To amd-smi, a socket is a card.
    // A Grace Hopper module holds the CPU too.
    if (nvidia && consumer.part == "module") consumer = {.all = true};
  }
}

Titles titles_of(const Cells& cells) {
  Titles titles;
  for (const std::string_view cell : cells) titles.push_back(cell_text(cell));
  return titles;
}

/// What the file's own heading states wins over a bare "power" or "time".
void heed_header(const Titles& header, LogLayout& layout) {
  for (EnergyColumn& column : layout.energies) {
    const std::string& title = header[column.position];
    const auto stated = energy_heading(title);
    if (stated && stated->scale && !column.heading.scale)
      std::tie(column.heading.measure, column.heading.scale) =
          std::pair(stated->measure, stated->scale);
    if (const Consumer consumer = consumer_of(title);
        column.heading.consumer.is_blank() && (!consumer.kind.empty() || consumer.all))
      column.heading.consumer = consumer;
    column.title = title;
  }
  if (const auto stated = layout.time < header.size() && layout.time
                              ? time_heading(header[*layout.time])
                              : std::nullopt;
      stated && !layout.time_heading.unit)
    layout.time_heading = *stated;
}

LogLayout named_by_user(const Path& path, const Titles& names) {
  LogLayout layout{.energies = energy_columns(names), .of_gpus = true};
  if (layout.energies.empty()) {
    throw UsageError("--columns names no power column",
                     "Name the columns in order, as in --columns time,gpu,power");
  }
  LineReader lines(path);
  Cells cells;
  std::string before;
  for (auto line = lines.next(); line && lines.number() <= lines_to_search; line = lines.next()) {
    layout.separator = data_separator_of(*line);
    split_cells(*line, layout.separator, cells);
    const Titles row = titles_of(cells);
    if (cells.size() < names.size() ||
        !parse_cell_number(cells[layout.energies.front().position])) {
      if (!cells.empty()) before = *line;
      continue;
    }
    layout.width = cells.size();
    assign_columns(names, row, layout);
    layout.header_line = lines.number() - 1;
    split_cells(uncommented(before), layout.separator, cells);
    // With spaces between them, a header's words need not be its columns.
    if (cells.size() < std::max<std::size_t>(names.size(), 2) || layout.separator == ' ')
      return layout;
    layout.width = cells.size();
    layout.maker.clear();
    heed_header(titles_of(cells), layout);
    return layout;
  }
  throw Error(text("no row of {} has {} columns with a number for power", in_quotes(path.native()),
                   names.size()),
              "Correct --columns");
}

/// `nvidia-smi dmon` and some scripts align their columns with spaces.
char header_separator_of(std::string_view line) {
  const char separator = separator_of(line);
  Cells cells;
  split_cells(line, separator, cells);
  if (cells.size() > 1) return separator;
  split_cells(uncommented(line), ' ', cells);
  const Titles titles = titles_of(cells);
  const auto has_unit = [](const EnergyColumn& column) {
    return column.heading.scale && column.title.size() > 3;
  };
  const bool scripts = cells.size() > 1 && time_heading(cells.front()) &&
                       std::ranges::any_of(energy_columns(titles), has_unit);
  return scripts || (cells.size() > 2 && Headings(titles).position("pwr sm fb")) ? ' ' : separator;
}

/// Of those near line `header`, the first row that has a figure for energy.
Titles first_row(const Path& path, const LogLayout& layout) {
  LineReader lines(path);
  Cells cells;
  for (auto line = lines.next(); line && lines.number() <= layout.header_line + lines_to_search;
       line = lines.next()) {
    split_cells(*line, layout.separator, cells);
    const auto has_figure = [&](const EnergyColumn& column) {
      return column.position < cells.size() && parse_cell_number(cells[column.position]);
    };
    if (lines.number() > layout.header_line && std::ranges::any_of(layout.energies, has_figure))
      return titles_of(cells);
  }
  return {};
}

/// A title may well speak of power too, so a header is the last such line above the readings.
std::optional<LogLayout> named_by_header(const Path& path, bool& other_header) {
  std::optional<LogLayout> found;
  bool has_time = false;
  LineReader lines(path);
  Cells cells;
  for (auto line = lines.next(); line && lines.number() <= lines_to_search; line = lines.next()) {
    LogLayout layout{.separator = header_separator_of(*line), .header_line = lines.number()};
    split_cells(uncommented(*line), layout.separator, cells);
    const bool has_figure = std::ranges::any_of(cells, [](std::string_view cell) {
      const auto number = parse_cell_number(cell);
      return (number && (number->unit.empty() || unit_scale(number->unit, false))) ||
             (contains(cell, ":") && is_time(cell));
    });
    if (has_figure && found && has_time) break;
    if (has_figure) continue;
    layout.headings = titles_of(cells);
    const bool timed = std::ranges::any_of(
        cells, [](std::string_view cell) { return time_heading(cell).has_value(); });
    other_header = other_header || (timed && cells.size() > 1) ||
                   Headings(layout.headings).position("utilization.gpu memory.used sm fb");
    layout.energies = energy_columns(layout.headings);
    layout.width = cells.size();
    // A row of units may follow it.
    if (layout.energies.empty() ||
        (found && (has_time || (!timed && cells.size() <= found->width))))
      continue;
    if (cells.size() == 1 && !layout.energies.front().heading.scale &&
        !contains(cells.front(), "."))
      continue;
    found = std::move(layout);
    has_time = timed;
  }
  if (found) assign_columns(found->headings, first_row(path, *found), *found);
  return found;
}

LogLayout named_by_content(const Path& path) {
  const std::string file = in_quotes(path.native());
  const Error no_power(file + " has no power column: no heading gives power or energy",
                       "Head one as in power_W or \"GPU energy [J]\", or name them with --columns");
  if (auto format = find_line_format(path)) {
    const Titles titles = format->titles;
    LogLayout layout{.format = std::move(format),
                     .width = titles.size(),
                     .span = Headings(titles).position(span_heading),
                     .energies = energy_columns(titles)};
    if (layout.energies.empty()) throw Error(no_power);
    assign_columns(titles, {}, layout);
    return layout;
  }
  bool other_header = false;
  if (auto layout = named_by_header(path, other_header)) return *layout;
  if (trim(LineReader(path).peek(4096)).empty())
    throw Error(file + " is empty", "Check the path, and that the logger ran");
  if (other_header) throw Error(no_power);
  const Titles names = guess_columns(path);
  if (names.empty()) {
    throw Error(
        file +
            " is no recording or known log, and has no header or units that tell its columns apart",
        "For a log without a header, name its columns, as in --columns time,gpu,power");
  }
  LogLayout layout = named_by_user(path, names);
  if (names.back() == "temperature") layout.inferred = join(names, ",");
  return layout;
}

}  // namespace

std::string_view uncommented(std::string_view line) {
  const std::size_t start = line.find_first_not_of(' ');
  return start < line.size() && line[start] == '#' ? line.substr(start + 1) : line;
}

LogLayout find_layout(const Path& path, const ImportOptions& options) {
  LogLayout layout =
      options.columns.empty() ? named_by_content(path) : named_by_user(path, options.columns);
  for (EnergyColumn& column : layout.energies) {
    if (is_energy(column.heading.measure) && !column.heading.scale && options.unit)
      column.heading.scale = options.unit->value;
  }
  if (!layout.time && !options.interval) {
    throw Error(text("{} has no timestamp column", in_quotes(path.native())),
                "Give the time between its readings, as in --interval 1s");
  }
  return layout;
}

}  // namespace joulemark::detail::inline import_folder
