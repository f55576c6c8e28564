#include "import/regions_file.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "import/pygpuenergy.h"
#include "import/torch_trace.h"
#include "textio/csv_rows.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline import_folder {
namespace {

/// March 1973. No log is that old, and no run lasts that long.
constexpr Nanos least_unix_time = 100'000'000s;

/// Which clock a time of a regions file is on.
enum class Told : std::uint8_t { by_log, in_utc, locally };

/// The spans' times are as written, taken as Unix times. `told` gets one entry for each time.
Marks read_regions(const Path& path, Nanos origin, std::vector<Told>& told) {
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
    const bool relative = time->time < least_unix_time;
    told.push_back(relative ? Told::by_log : time->local ? Told::locally : Told::in_utc);
    return relative && origin >= least_unix_time ? time->time + origin : time->time;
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

Extent wall_extent(const Recording& recording) {
  Extent all{latest_time, 0ns};
  for (const auto& run : recording.runs) {
    const Header& header = run->header();
    all = {std::min(all.begin, header.wall_begin),
           std::max(all.end, header.wall_begin + (end_of(*run) - header.begin))};
  }
  return all;
}

/// How far some times must be moved, by a zone's offset, to fall within the readings; or failing
/// that, to meet them. With `snug`, logging is known to start or stop with them.
Nanos shift_into(const Extent& readings, const Extent& times, const Path& path, bool snug) {
  std::array<std::vector<Nanos>, 3> fitting;  // From the best fit to the worst.
  for (Nanos shift = -14h; shift <= 14h; shift += 15min) {
    const Nanos early = times.begin + shift - readings.begin;
    const Nanos late = readings.end - times.end - shift;
    const bool within = early >= -5s && late >= -5s;
    if (within && snug && std::min(early, late) < 5s) fitting[0].push_back(shift);
    if (within) fitting[1].push_back(shift);
    if (times.begin + shift < readings.end && times.end + shift > readings.begin)
      fitting[2].push_back(shift);
  }
  for (const std::vector<Nanos>& shifts : fitting) {
    if (shifts.size() == 1) return shifts.front();
  }
  throw Error(text("the regions in {} fit the readings in {} time zone", in_quotes(path.native()),
                   fitting[2].empty() ? "no" : "more than one"),
              "Give the zone of the machine that logged, as in --utc-offset +02:00");
}

/// Moves the times that are on another clock than the readings' onto that.
Marks read_csv_regions(const Path& path, const Recording& recording,
                       std::optional<Nanos> stated_zone) {
  Nanos origin = latest_time;
  for (const auto& run : recording.runs) origin = std::min(origin, run->header().wall_begin);
  std::vector<Told> told;
  Marks marks = read_regions(path, origin, told);
  if (recording.runs.empty()) return marks;
  const std::optional<Nanos> log_zone = recording.runs.front()->header().utc_offset;
  const Told foreign = log_zone == 0ns ? Told::locally : Told::in_utc;
  std::vector<Nanos*> times;
  Extent extent{latest_time, 0ns};
  for (std::size_t index = 0; index < told.size(); ++index) {
    Span& span = marks.spans[index / 2];
    if (told[index] != foreign) continue;
    const Nanos time = *times.emplace_back(index % 2 == 0 ? &span.start : &span.end);
    extent = {std::min(extent.begin, time), std::max(extent.end, time)};
  }
  if (times.empty()) return marks;
  const Nanos shift = stated_zone ? *stated_zone * (foreign == Told::in_utc ? 1 : -1)
                                  : shift_into(wall_extent(recording), extent, path, false);
  for (Nanos* time : times) *time = std::clamp(*time + shift, 0ns, latest_time);
  for (Span& span : marks.spans) span.end = std::max(span.start, span.end);
  return marks;
}

/// Those of a JSON file are in true Unix time, which a log in local time is not.
Marks read_json_regions(const Path& path, const std::shared_ptr<const Run>& run,
                        std::optional<Nanos> stated_zone) {
  const Header& header = run->header();
  Marks marks = is_pygpuenergy_records(path) ? read_pygpuenergy_records(path, header.wall_begin)
                                             : read_torch_trace(path);
  if (marks.spans.empty()) return marks;
  Nanos zone = header.utc_offset.value_or(0ns);
  // PyGPUEnergy's t0 is in local time, however the log's times were saved since.
  if (!header.utc_offset || is_pygpuenergy_records(path))
    zone = stated_zone ? *stated_zone
                       : shift_into(wall_extent({{run}}),
                                    {std::ranges::min(marks.spans, {}, &Span::start).start,
                                     std::ranges::max(marks.spans, {}, &Span::end).end},
                                    path, true);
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
  std::error_code ignored;
  // A CSV may come through a pipe, which can be read only once.
  const bool is_json = std::filesystem::is_regular_file(path, ignored) && !recording.runs.empty() &&
                       !json_start(path).empty();
  if (!is_json && path.extension() == ".json" && path_exists(path)) {
    throw Error(text("{} does not begin as JSON does", in_quotes(path.native())),
                "Export the trace again, or name a CSV of regions .csv");
  }
  const auto regions = std::make_shared<const Marks>(
      is_json ? read_json_regions(path, recording.runs.front(), options.utc_offset)
              : read_csv_regions(path, recording, options.utc_offset));
  for (auto& run : recording.runs)
    run = std::make_shared<RunWithRegions>(run, regions, recording.runs.size() == 1);
  return recording;
}

}  // namespace joulemark::detail::inline import_folder
