#include "import/regions_file.h"

#include <algorithm>

#include "base/text.h"
#include "import/pygpuenergy.h"
#include "import/torch_trace.h"
#include "textio/csv_rows.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// March 1973. No log is that old, and no run lasts that long.
constexpr Nanos least_unix_time = 100'000'000s;

/// The spans' times are Unix times.
Marks read_regions(const Path& path, Nanos origin) {
  CsvRows rows(path, {"name", "start", "end"}, "Start it with the row name,start,end");
  const std::size_t name_column = rows.column("name");
  const std::size_t start_column = rows.column("start");
  const std::size_t end_column = rows.column("end");
  const auto time_in = [&](std::size_t column) {
    std::string_view cell = rows.cell(column);
    const std::string& unit = rows.headings()[column].unit;
    if (!unit.empty() && lower(unit) != "s") {
      throw rows.refusal(text("has times in {}", in_quotes(unit)), "Give them in seconds");
    }
    auto time = parse_timestamp(cell, DateOrder::month_first);
    if (!time || time->order_matters) {
      // Of the two ways to read 01/02/2024, the right one is near the recording.
      const auto other = parse_timestamp(cell, DateOrder::day_first);
      if (other && (!time || abs(other->time - origin) < abs(time->time - origin))) time = other;
    }
    if (!time) {
      throw rows.refusal(
          text("has {} in place of a time", in_quotes(cell)),
          "Give a date and time as in the log, a Unix time, or seconds since its start");
    }
    return time->time < least_unix_time && origin >= least_unix_time ? time->time + origin
                                                                     : time->time;
  };

  Marks marks;
  const std::uint32_t track = marks.track_id(0, 0, 0);
  while (rows.next_fitting("Put names and numbers that hold commas in quotes")) {
    const Span span{time_in(start_column), time_in(end_column),
                    marks.name_id({cell_text(rows.cell(name_column))}), track};
    if (rows.cell(name_column).empty()) throw rows.refusal("has no name", "Name every region");
    if (span.end < span.start)
      throw rows.refusal("ends before it starts", "Give its end, not its length");
    marks.spans.push_back(span);
  }
  if (marks.spans.empty()) {
    throw Error(text("{} has no regions", in_quotes(path.native())),
                "Add a row for each, below the header");
  }
  return marks;
}

/// The zone of a log in local time shows in where regions must lie to fall within it.
Nanos zone_of(const Marks& marks, const Extent& extent, const Path& path) {
  const Nanos first = std::ranges::min(marks.spans, {}, &Span::start).start;
  const Nanos last = std::ranges::max(marks.spans, {}, &Span::end).end;
  std::vector<Nanos> possible;
  std::vector<Nanos> snug;
  for (Nanos zone = -12h; zone <= 14h; zone += 15min) {
    if (first + zone < extent.begin - 5s || last + zone > extent.end + 5s) continue;
    possible.push_back(zone);
    // Logging often starts with the first region, or stops just after the last.
    if (first + zone < extent.begin + 5s || last + zone > extent.end - 5s) snug.push_back(zone);
  }
  if (possible.size() == 1) return possible.front();
  if (snug.size() == 1) return snug.front();
  throw Error(text("the regions in {} fit the log in {} time zone", in_quotes(path.native()),
                   possible.empty() ? "no" : "more than one"),
              "Give the zone of the machine that logged, as in --utc-offset +02:00");
}

/// Those of a JSON file are in true Unix time, which a log in local time is not.
Marks read_json_regions(const Path& path, const Run& run, std::optional<Nanos> stated_zone) {
  const Header& header = run.header();
  Marks marks = is_pygpuenergy_records(path) ? read_pygpuenergy_records(path, header.wall_begin)
                                             : read_torch_trace(path);
  if (marks.spans.empty()) return marks;
  Nanos zone = header.utc_offset.value_or(0ns);
  // PyGPUEnergy's t0 is in local time, however the log's times were saved since.
  if (!header.utc_offset || is_pygpuenergy_records(path))
    zone =
        stated_zone
            ? *stated_zone
            : zone_of(marks, {header.wall_begin, header.wall_begin + (end_of(run) - header.begin)},
                      path);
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
  Nanos origin = latest_time;
  for (const auto& run : recording.runs) origin = std::min(origin, run->header().wall_begin);
  std::error_code ignored;
  // A CSV may come through a pipe, which can be read only once.
  const bool is_json = std::filesystem::is_regular_file(path, ignored) && !recording.runs.empty() &&
                       !json_start(path).empty();
  if (!is_json && path.extension() == ".json" && path_exists(path)) {
    throw Error(text("{} does not begin as JSON does", in_quotes(path.native())),
                "Export the trace again, or name a CSV of regions .csv");
  }
  const auto regions = std::make_shared<const Marks>(
      is_json ? read_json_regions(path, *recording.runs.front(), options.utc_offset)
              : read_regions(path, origin));
  for (auto& run : recording.runs)
    run = std::make_shared<RunWithRegions>(run, regions, recording.runs.size() == 1);
  return recording;
}

}  // namespace joulemark::detail::inline import_folder
