#include "import/pygpuenergy.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "joulemark/error.h"
#include "textio/cells.h"
#include "textio/json_file.h"
#include "textio/line_reader.h"
#include "textio/timestamp.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// The first cell of the first row that starts with a time.
std::optional<Nanos> first_time_in(const Path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
  Cells cells;
  LineReader lines(path);
  for (auto line = lines.next(); line && lines.number() < 50; line = lines.next()) {
    split_cells(*line, data_separator_of(*line), cells);
    if (const auto time =
            cells.empty() ? std::nullopt : parse_timestamp(cells.front(), DateOrder::month_first))
      return time->time;
  }
  return std::nullopt;
}

std::optional<Nanos> t0_beside(const Path& file) {
  return first_time_in(file.parent_path() / "t0.txt");
}

bool begins_at_t0(const Path& log) {
  const auto t0 = t0_beside(log);
  const auto begin = t0 ? first_time_in(log) : std::nullopt;
  return t0 && begin && abs(*begin - *t0) < 2s;
}

/// The earliest time if there is no such file.
std::filesystem::file_time_type written_at(const Path& file) {
  std::error_code ignored;
  return std::filesystem::last_write_time(file, ignored);
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

}  // namespace

bool is_pygpuenergy_records(const Path& path) {
  const std::string start = json_start(path);
  return start.starts_with('[') && (contains(start, "\"start_offset\"") || trim(start) == "[]");
}

std::optional<Path> find_pygpuenergy_log(const Path& path) {
  const bool folder = is_folder(path);
  if (!folder && path.filename() != "t0.txt" && !is_pygpuenergy_records(path)) return std::nullopt;
  const std::vector<Path> logs = list_folder(folder ? path : folder_of(path), "gpu_metrics");
  const auto matching = std::ranges::find_if(logs, begins_at_t0);
  if (matching != logs.end()) return *matching;
  if (logs.size() == 1 && !t0_beside(logs.front())) return logs.front();
  if (folder && logs.empty()) return std::nullopt;
  throw Error(text("{} is PyGPUEnergy's, but no log there begins at the time in t0.txt",
                   in_quotes(path.native())),
              "Name the log itself, and give the records with --regions");
}

std::optional<Path> pygpuenergy_records_of(const Path& log) {
  const Path folder = folder_of(log);
  std::vector<Path> records = list_folder(folder, "gpu_records");
  if (records.empty()) return std::nullopt;
  const std::vector<Path> logs = list_folder(folder, "gpu_metrics");
  const bool only_log = logs.size() == 1 && logs.front().filename() == log.filename();
  if (t0_beside(log) ? !begins_at_t0(log) : !only_log) return std::nullopt;
  // Each GPU has its own file of records, of which the last use wrote the newest.
  return std::ranges::max(records, {}, written_at);
}

Marks read_pygpuenergy_records(const Path& path, Nanos log_begin) {
  const Nanos t0 = t0_beside(path).value_or(log_begin);
  Marks marks;
  const std::uint32_t track = marks.track_id(0, 0, 0);
  read_json(path, "PyGPUEnergy's records", [&](const nlohmann::json& records) {
    // A region is recorded as it ends, so of two equal ones the later is the outer.
    for (auto record = records.rbegin(); record != records.rend(); ++record) {
      const double start = record->at("start_offset");
      const double end = record->at("end_offset");
      if (std::abs(start) > 1e8 || end < start || end > 1e8) {
        throw Error(
            text("a record in {} runs from {} to {} s", in_quotes(path.native()), start, end),
            "Correct it, or remove it");
      }
      marks.spans.push_back({t0 + nanos(Seconds(start)), t0 + nanos(Seconds(end)),
                             marks.name_id({record->at("name")}), track});
    }
  });
  if (marks.spans.empty()) return marks;
  // t0 is written as a use starts, and the records only as it ends.
  if (written_at(path) + 2s < written_at(path.parent_path() / "t0.txt")) {
    marks.warnings.push_back({"records-stale", text("{} is older than t0.txt, so its regions may "
                                                    "be those of an earlier use than the log's.",
                                                    in_quotes(path.native()))});
  }
  return marks;
}

}  // namespace joulemark::detail::inline import_folder
