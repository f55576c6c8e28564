#include "import/log_layout.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "import/log_columns.h"
#include "import/log_guess.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline import_folder {
namespace {

constexpr std::size_t lines_to_search = 200;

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
    assign_columns(names, {row}, layout);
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

/// A row of `units` below the header, or a column of them, holds where the heading states none.
void heed_units(const Titles& units, const std::vector<Titles>& rows, LogLayout& layout) {
  const auto in_rows = Headings(layout.headings).position("unit units");
  for (EnergyColumn& column : layout.energies) {
    std::string unit = column.position < units.size() ? units[column.position] : "";
    if (in_rows && !rows.empty() && *in_rows < rows.front().size()) unit = rows.front()[*in_rows];
    const auto stated = energy_heading("[" + unit + "]");
    if (stated && !column.heading.scale &&
        is_energy(stated->measure) == is_energy(column.heading.measure))
      column.heading.scale = stated->scale;
  }
  if (layout.time && *layout.time < units.size() && !layout.time_heading.unit) {
    if (const auto stated = time_heading("time " + units[*layout.time]))
      layout.time_heading.unit = stated->unit;
  }
}

/// The rows near the header that have a figure for energy. `units` gets the row between them and
/// it.
std::vector<Titles> first_rows(const Path& path, const LogLayout& layout, Titles& units) {
  std::vector<Titles> rows;
  LineReader lines(path);
  Cells cells;
  for (auto line = lines.next(); line && lines.number() <= layout.header_line + lines_to_search;
       line = lines.next()) {
    split_cells(*line, layout.separator, cells);
    const auto has_figure = [&](const EnergyColumn& column) {
      return column.position < cells.size() && parse_cell_number(cells[column.position]);
    };
    if (lines.number() <= layout.header_line) continue;
    if (std::ranges::any_of(layout.energies, has_figure)) {
      rows.push_back(titles_of(cells));
    } else if (lines.number() == layout.header_line + 1) {
      units = titles_of(cells);
    }
  }
  return rows;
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
  if (!found) return found;
  Titles units;
  const std::vector<Titles> rows = first_rows(path, *found, units);
  assign_columns(found->headings, rows, *found);
  heed_units(units, rows, *found);
  const auto has_decimals = [](const std::string& cell) {
    return parse_number(cell) && contains(cell, ".") &&
           (cell.front() == '0' || cell.find('.') > 3 || cell.find('.') + 4 != cell.size());
  };
  found->may_group_by_points =
      found->separator != ',' && std::ranges::none_of(rows, [&](const Titles& row) {
        return std::ranges::any_of(row, has_decimals);
      });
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
    throw Error(text("{} has no column that is headed as a timestamp", in_quotes(path.native())),
                "Name it with --columns, or give the time between readings, as in --interval 1s");
  }
  return layout;
}

}  // namespace joulemark::detail::inline import_folder
