#include "import/log_guess.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "textio/cells.h"
#include "textio/line_reader.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {
namespace {

using Column = std::vector<std::string>;

/// The first rows, by column. Those with an unusual number of cells, such as titles, are left out.
std::vector<Column> first_columns(const Path& path) {
  std::map<std::size_t, std::vector<Column>> by_width;
  Cells cells;
  LineReader lines(path);
  for (auto line = lines.next(); line && lines.number() <= 400; line = lines.next()) {
    split_cells(*line, data_separator_of(*line), cells);
    const auto is_figure = [](std::string_view cell) {
      return parse_cell_number(cell).has_value();
    };
    if (cells.size() > 256 || std::ranges::none_of(cells, is_figure)) continue;
    if (!lines.terminated() && lines.number() > 1) break;
    std::vector<Column>& columns = by_width[cells.size()];
    columns.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) columns[i].emplace_back(cells[i]);
  }
  const auto usual = std::ranges::max_element(
      by_width, {}, [](const auto& entry) { return entry.second.front().size(); });
  return usual == by_width.end() ? std::vector<Column>{} : usual->second;
}

/// Whether some cells pass, and hardly any of the others hold a figure.
template <class Test>
bool holds(const Column& column, Test test) {
  const auto fails = [&](const std::string& cell) {
    return !test(cell) && parse_cell_number(cell);
  };
  return std::ranges::any_of(column, test) &&
         std::ranges::count_if(column, fails) <= std::ssize(column) / 10;
}

auto in_unit(std::string_view unit) {
  return [unit](const std::string& cell) {
    const auto number = parse_cell_number(cell);
    return number && lower(number->unit) == unit;
  };
}

auto whole_between(std::int64_t low, std::int64_t high) {
  return [=](const std::string& cell) {
    const auto number = parse_cell_number(cell);
    return number && number->unit.empty() && number->value >= static_cast<double>(low) &&
           number->value <= static_cast<double>(high) &&
           number->value == static_cast<double>(static_cast<std::int64_t>(number->value));
  };
}

bool is_moment(const std::string& cell) {
  const auto time = parse_timestamp(cell, DateOrder::month_first);
  return time ? time->time >= 1'000'000'000s
              : parse_timestamp(cell, DateOrder::day_first).has_value();
}

/// Whether it counts through several GPUs' indices, again and again.
bool cycles(const Column& column) {
  const std::size_t period =
      std::ranges::find(column.begin() + 1, column.end(), column.front()) - column.begin();
  if (period < 2 || 2 * period > column.size()) return false;
  for (std::size_t i = 0; i < column.size(); ++i) {
    if (!whole_between(0, 15)(column[i]) || column[i] != column[i % period]) return false;
  }
  return true;
}

/// `dmon -o DT` starts with date, time and index. Power comes next only if it was asked for, and
/// is then followed by two temperatures. No other group of its columns looks like that.
std::vector<std::string> as_dmon(const std::vector<Column>& columns) {
  const auto is_clock = [](const std::string& cell) { return parse_time_of_day(cell).has_value(); };
  const std::size_t time = columns.size() > 1 && holds(columns[1], is_clock) ? 1 : 0;
  if (columns.size() < time + 5 || !holds(columns[time], is_clock) ||
      !holds(columns[time + 1], whole_between(0, 255)) ||
      !holds(columns[time + 2], whole_between(1, 5000)) ||
      !holds(columns[time + 3], whole_between(10, 110))) {
    return {};
  }
  const Column& memory_heat = columns[time + 4];
  if (!holds(memory_heat, whole_between(10, 120)) &&
      !std::ranges::all_of(memory_heat, [](const std::string& cell) { return cell == "-"; }))
    return {};
  std::vector<std::string> names{"time", "gpu", "power", "temperature"};
  if (time == 1) names.insert(names.begin(), "date");
  return names;
}

std::vector<std::string> by_units(const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  const auto name_if_only = [&](const char* name, auto fits) {
    const auto found = std::ranges::find_if(columns, fits);
    const bool only = std::ranges::count_if(columns, fits) == 1;
    if (only) names[found - columns.begin()] = name;
    return only;
  };
  // A second column in watts may be the power limit.
  if (!name_if_only("power", [](const Column& column) { return holds(column, in_unit("w")); }))
    return {};
  // nvidia-smi gives watts with decimals. Without any, their comma was taken for a separator.
  const Column& power = columns[std::ranges::find(names, "power") - names.begin()];
  if (&power != columns.data() &&
      std::ranges::none_of(
          power,
          [](const std::string& cell) { return cell.find_first_of(".,") != std::string::npos; }) &&
      holds(*(&power - 1), whole_between(16, 5000)))
    return {};
  // A serial number looks like a Unix time, but does not change.
  name_if_only("time", [](const Column& column) {
    return holds(column, is_moment) &&
           (column.front() != column.back() || contains(column.front(), ":"));
  });
  name_if_only("uuid", [](const Column& column) { return column.front().starts_with("GPU-"); });
  name_if_only("gpu", cycles);
  while (names.back().empty()) names.pop_back();
  return names;
}

}  // namespace

std::vector<std::string> guess_columns(const Path& path) {
  const std::vector<Column> columns = first_columns(path);
  const std::vector<std::string> names = as_dmon(columns);
  return names.empty() ? by_units(columns) : names;
}

}  // namespace joulemark::detail::inline import_folder
