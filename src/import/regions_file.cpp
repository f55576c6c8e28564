#include "import/regions_file.h"

#include <algorithm>

#include "base/text.h"
#include "import/file_times.h"
#include "import/pygpuenergy.h"
#include "import/torch_trace.h"
#include "textio/csv_rows.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline import_folder {
namespace {

Marks read_csv_regions(const Path& path, FileTimes& times) {
  CsvRows rows(path, {"name", "start", "end"}, "Start it with the row name,start,end");
  const std::size_t name_column = rows.column("name");
  const std::size_t start_column = rows.column("start");
  const std::size_t end_column = rows.column("end");
  Marks marks;
  const std::uint32_t track = marks.track_id(0, 0, 0);
  std::vector<std::pair<FileTimes::Told, FileTimes::Told>> told;
  while (rows.next_fitting("Put names and numbers that hold commas in quotes")) {
    const auto start = times.read(rows, start_column);
    const auto end = times.read(rows, end_column);
    if (rows.cell(name_column).empty()) throw rows.refusal("has no name", "Name every region");
    if (end.time < start.time)
      throw rows.refusal("ends before it starts", "Give its end, not its length");
    told.emplace_back(start, end);
    marks.spans.push_back(
        {.name = marks.name_id({cell_text(rows.cell(name_column))}), .track = track});
  }
  if (marks.spans.empty()) {
    throw Error(text("{} has no regions", in_quotes(path.native())),
                "Add a row for each, below the header");
  }
  for (std::size_t index = 0; index < told.size(); ++index) {
    Span& span = marks.spans[index];
    span.start = times.placed(told[index].first);
    span.end = std::max(span.start, times.placed(told[index].second));
  }
  return marks;
}

/// Those of a JSON file are in true Unix time, which a log in local time is not.
Marks read_json_regions(const Path& path, const Header& header, const FileTimes& times,
                        std::optional<Nanos> stated_zone) {
  Marks marks = is_pygpuenergy_records(path) ? read_pygpuenergy_records(path, header.wall_begin)
                                             : read_torch_trace(path);
  if (marks.spans.empty()) return marks;
  Nanos zone = header.utc_offset.value_or(0ns);
  // PyGPUEnergy's t0 is in local time, however the log's times were saved since.
  if (!header.utc_offset || is_pygpuenergy_records(path))
    zone = stated_zone ? *stated_zone
                       : times.shift_into({std::ranges::min(marks.spans, {}, &Span::start).start,
                                           std::ranges::max(marks.spans, {}, &Span::end).end},
                                          true);
  for (Span& span : marks.spans) {
    span.start = std::clamp(span.start + zone, 0ns, latest_time);
    span.end = std::clamp(span.end + zone, 0ns, latest_time);
  }
  return marks;
}

class RunWithRegions final : public Run {
 public:
  RunWithRegions(std::shared_ptr<const Run> run, std::shared_ptr<const Marks> regions,
                 bool only_run)
      : Run(run->header()),
        run_(std::move(run)),
        regions_(std::move(regions)),
        only_run_(only_run) {}

  std::vector<Warning> read_events(Sink& sink) const override { return run_->read_events(sink); }

  void read_marks(const Extent& extent, Marks& marks) const override {
    Marks recorded;
    run_->read_marks(extent, recorded);
    std::ranges::move(recorded.requests, std::back_inserter(marks.requests));
    const Nanos shift = header().begin - header().wall_begin;
    marks.warnings.insert(marks.warnings.end(), regions_->warnings.begin(),
                          regions_->warnings.end());
    std::size_t outside = 0;
    for (const Span& region : regions_->spans) {
      const Nanos start = region.start + shift;
      const Nanos end = region.end + shift;
      if (start < extent.begin || end > extent.end) ++outside;
      if (start > extent.end || end < extent.begin) continue;
      marks.spans.push_back({std::max(start, extent.begin), std::min(end, extent.end),
                             marks.name_id(regions_->names[region.name]),
                             marks.track_id(0, region.track, 0), 0, region.resumed, false,
                             marks.device_list_id(regions_->device_lists[region.devices])});
    }
    if (outside == 0 || !only_run_) return;
    marks.warnings.push_back(
        {"regions-outside", text("{} of the {} regions reach outside the readings, "
                                 "and count only where there are some.",
                                 outside, regions_->spans.size())});
  }

 private:
  std::shared_ptr<const Run> run_;
  std::shared_ptr<const Marks> regions_;
  bool only_run_;
};

}  // namespace

Recording with_regions_file(Recording recording, const Path& path, const ImportOptions& options) {
  const bool is_json = !recording.runs.empty() && is_json_file(path);
  if (!is_json && path.extension() == ".json" && path_exists(path)) {
    throw Error(text("{} does not begin as JSON does", in_quotes(path.native())),
                "Export the trace again, or name a CSV of regions .csv");
  }
  FileTimes times(recording, path, "regions", options.utc_offset);
  const auto regions = std::make_shared<const Marks>(
      is_json ? read_json_regions(path, recording.runs.front()->header(), times, options.utc_offset)
              : read_csv_regions(path, times));
  for (auto& run : recording.runs)
    run = std::make_shared<RunWithRegions>(run, regions, recording.runs.size() == 1);
  return recording;
}

}  // namespace joulemark::detail::inline import_folder
