#include "import/window_log.h"

#include <algorithm>

#include "base/text.h"
#include "textio/csv_rows.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// Undoes the guard that keeps a spreadsheet from running a name as a formula.
std::string without_guard(std::string name) {
  if (name.size() > 1 && name.front() == '\'' && contains("=+-@\t\r", name.substr(1, 1)))
    name.erase(0, 1);
  return name;
}

/// Whether a window begins inside another and outlasts it.
bool some_cross(const std::vector<StatedSpan>& windows) {
  std::vector<std::pair<Nanos, Nanos>> spans;
  for (const StatedSpan& window : windows) spans.emplace_back(window.start, -window.length);
  std::ranges::sort(spans);
  // A window's start and length come from two readings of the clock.
  constexpr Nanos leeway = 10ms;
  std::vector<Nanos> ends;
  for (const auto& [start, negated_length] : spans) {
    while (!ends.empty() && ends.back() <= start + leeway) ends.pop_back();
    if (!ends.empty() && start - negated_length > ends.back() + leeway) return true;
    ends.push_back(start - negated_length);
  }
  return false;
}

std::vector<Warning> doubts_about(const std::vector<StatedSpan>& windows) {
  std::vector<Warning> warnings;
  const auto empty = std::ranges::count_if(windows, [](const StatedSpan& window) {
    return std::ranges::count(window.joules, std::optional(Joules{})) > 0;
  });
  if (empty > 0) {
    warnings.push_back(
        {"zero-windows",
         text("{} of the log's {} windows read 0 J, because they fell between two updates of the "
              "sensor. Only sums over many such windows mean anything.",
              empty, windows.size())});
  }
  if (some_cross(windows)) {
    warnings.push_back({"rows-overlap",
                        "Some windows overlap in part. The log does not say how much energy they "
                        "share, so the total assumes steady power in the shorter one."});
  }
  return warnings;
}

}  // namespace

WindowLog read_window_log(const Path& path) {
  constexpr const char* expected =
      "A window log starts with start_time,window_name,elapsed_time,gpu0_energy";
  CsvRows rows(path, {"start.time", "window.name", "elapsed.time"}, expected);
  WindowLog log;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < rows.headings().size(); ++column) {
    const std::string& name = rows.headings()[column].name;
    if (const auto index = number_after(name.substr(0, name.find(".energy")), "gpu")) {
      log.devices.push_back(text("gpu:{}", *index));
      columns.push_back(column);
    }
  }
  const std::size_t name_column = rows.column("window.name");
  rows.skip_cut_row();
  while (rows.next()) {
    // Zeus does not quote names, so surplus cells are commas in the name.
    const std::size_t surplus =
        std::max(rows.cells().size(), rows.headings().size()) - rows.headings().size();
    const auto cell = [&](std::size_t column) {
      return rows.cell(column + (column > name_column ? surplus : 0));
    };
    if (surplus > 0 && contains(rows.cell(name_column + 1), ".") &&
        parse_number(rows.cell(name_column + 1))) {
      throw rows.refusal("has more figures than the header has columns",
                         "Split the file there, or put a name that holds commas in quotes");
    }
    const std::string_view last = rows.cell(name_column + surplus);
    const std::string_view name =
        surplus == 0 ? last : std::string_view(cell(name_column).begin(), last.end());
    const auto start = parse_timestamp(cell(rows.column("start.time")), DateOrder::month_first);
    const auto length = parse_timestamp(cell(rows.column("elapsed.time")), DateOrder::month_first);
    if (!start || !length || length->time > 1000 * 24h ||
        start->time + length->time > latest_time) {
      throw rows.refusal("lacks a start time or an elapsed time in seconds", expected);
    }
    log.local = start->local;
    StatedSpan& window = log.windows.emplace_back(
        StatedSpan{without_guard(cell_text(name)), start->time, length->time});
    for (const std::size_t column : columns) {
      const auto joules = rows.amount(cell(column), "joules", most_stated_joules);
      window.joules.push_back(joules ? std::optional(Joules{*joules}) : std::nullopt);
    }
  }
  log.damage = rows.damage();
  return log;
}

std::shared_ptr<const Run> as_run(WindowLog log, const ImportOptions& options) {
  Header header{.warnings = doubts_about(log.windows)};
  header.host = options.host;
  if (log.local) header.utc_offset = options.utc_offset;
  for (const std::string& id : log.devices) {
    header.devices.push_back(
        {.id = id, .name = "GPU", .backend = "window log", .stated = Method::counter});
  }
  return stated_run(std::move(header), std::move(log.windows), 100ms);
}

}  // namespace joulemark::detail::inline import_folder
