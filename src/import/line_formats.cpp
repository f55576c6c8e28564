#include "import/line_formats.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "textio/cells.h"
#include "textio/line_reader.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// A program's own output may come first, and powermetrics lists every process.
std::vector<std::string> first_lines(const Path& path) {
  constexpr std::size_t most_lines = 5'000;
  constexpr std::size_t most_bytes = std::size_t{1} << 20U;
  std::vector<std::string> all;
  std::size_t bytes = 0;
  LineReader lines(path);
  for (auto line = lines.next(); line && all.size() < most_lines && bytes < most_bytes;
       line = lines.next())
    bytes += all.emplace_back(*line).size();
  return all;
}

/// Of its first rows.
std::vector<std::string> titles_in(const std::vector<std::string>& lines, LineFormat& format) {
  constexpr std::size_t most_titles = 256;
  std::vector<std::string> titles;
  int rows = 0;
  for (std::size_t index = 0; index <= lines.size() && rows < 3; ++index) {
    const Fields fields = index < lines.size() ? format.take(lines[index]) : format.end();
    rows += fields.empty() ? 0 : 1;
    for (const auto& [title, cell] : fields) {
      if (titles.size() < most_titles && std::ranges::count(titles, title) == 0)
        titles.push_back(title);
    }
  }
  return titles;
}

/// Whether the rows below a header's first are the parts of that one, and not later intervals.
bool turbostat_lists_packages(const std::vector<std::string>& lines) {
  const auto format = turbostat(false);
  std::vector<double> figures;  // Below the first header.
  int headers = 0;
  bool ran_command = false;
  for (const std::string& line : lines) {
    const std::string lowered = lower(line);
    headers += contains(lowered, "pkgwatt") || contains(lowered, "pkg_j") ? 1 : 0;
    ran_command = ran_command || lowered.ends_with(" sec");
    if (headers != 1) continue;
    for (const auto& [title, cell] : format->take(line)) {
      if (title.starts_with("CPU power") || title.starts_with("CPU energy"))
        figures.push_back(parse_cell_number(cell).value_or(Number{}).value);
    }
  }
  return (headers > 1 || ran_command) && figures.size() > 1 &&
         std::abs(std::reduce(figures.begin() + 1, figures.end()) - figures.front()) <=
             0.05 * figures.front();
}

}  // namespace

Fields LineFormat::take(std::string_view line) {
  damaged_ = false;
  std::string plain = plain_spaces(line);
  // A spreadsheet pads every line to the widest, and quotes one that has a separator in it.
  plain.erase(plain.find_last_not_of(",;\t ") + 1);
  if (Cells cells; plain.starts_with('"') && split_cells(plain, separator_of(plain), cells)) {
    // Where the cells of a row hold a decimal comma, their quotes must stay.
    if (cells.size() == 1 || !contains(join({cells.begin(), cells.end()}, ""), ","))
      std::erase(plain, '"');
    plain.erase(plain.find_last_not_of(",;\t ") + 1);
  }
  return read(plain);
}

std::optional<FoundFormat> find_line_format(const Path& path) {
  const std::vector<std::string> lines = first_lines(path);
  const bool parts = turbostat_lists_packages(lines);
  const std::vector<FoundFormat> formats{{"nvidia-smi", smi_tables},
                                         {"DCGM", dcgm_monitor},
                                         {"tegrastats", tegrastats, {}, true},
                                         {"PTDaemon", power_daemon_log},
                                         {"powermetrics", powermetrics, {}, true},
                                         {"perf", perf_stat},
                                         {"turbostat", [parts] { return turbostat(parts); }}};
  for (FoundFormat format : formats) {
    format.titles = titles_in(lines, *format.make());
    if (!format.titles.empty()) return format;
  }
  return std::nullopt;
}

}  // namespace joulemark::detail::inline import_folder
