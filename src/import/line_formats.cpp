#include "import/line_formats.h"

#include <algorithm>

#include "base/text.h"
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

}  // namespace

std::optional<FoundFormat> find_line_format(const Path& path) {
  const std::vector<std::string> lines = first_lines(path);
  const bool repeats = std::ranges::count_if(lines, [](const std::string& line) {
                         const std::string lowered = lower(line);
                         return contains(lowered, "pkgwatt") || contains(lowered, "pkg_j") ||
                                lowered.ends_with(" sec");
                       }) > 1;
  const std::vector<FoundFormat> formats{{"nvidia-smi", smi_tables},
                                         {"DCGM", dcgm_monitor},
                                         {"tegrastats", tegrastats, {}, true},
                                         {"PTDaemon", power_daemon_log},
                                         {"powermetrics", powermetrics, {}, true},
                                         {"perf", perf_stat},
                                         {"turbostat", [repeats] { return turbostat(repeats); }}};
  for (FoundFormat format : formats) {
    format.titles = titles_in(lines, *format.make());
    if (!format.titles.empty()) return format;
  }
  return std::nullopt;
}

}  // namespace joulemark::detail::inline import_folder
