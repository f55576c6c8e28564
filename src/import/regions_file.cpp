#include "import/regions_file.h"

#include <algorithm>

#include "base/text.h"
#include "import/file_times.h"
#include "import/pygpuenergy.h"
#include "import/torch_trace.h"
#include "import/trace_stacks.h"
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

struct RegionsFile {
  Marks marks;
  Stacks stacks;
};

Nanos moved(Nanos time, Nanos by) { return std::clamp(time + by, 0ns, latest_time); }

template <class Timed>
void move_all(std::vector<Timed>& all, Nanos by) {
  for (Timed& timed : all)
    std::tie(timed.start, timed.end) = std::pair(moved(timed.start, by), moved(timed.end, by));
}

void move_stacks(Stacks& stacks, Nanos by) {
  for (auto& entry : stacks.kernels) move_all(entry.second, by);
  for (SampledProcess& process : stacks.processes) {
    for (auto& entry : process.threads) move_all(entry.second.stays, by);
  }
}

/// What puts a trace's times on the clock of the readings' dates.
Nanos shift_of_trace(const Path& path, const Extent& extent, const Header& header,
                     const FileTimes& times, std::optional<Nanos> stated_zone) {
  if (extent.end < 10'000 * 24h && header.wall_begin > 10'000 * 24h) {
    // Many tracers count from the machine's start, as a recording does.
    const Nanos from_boot = header.wall_begin - header.begin;
    if (!header.imported() &&
        times.meets_readings({extent.begin + from_boot, extent.end + from_boot}))
      return from_boot;
    throw Error(text("the times in {} are no Unix times, and nothing tells when they began",
                     in_quotes(path.native())),
                "Add \"baseTimeNanoseconds\" beside its \"traceEvents\", with the Unix time at "
                "which they are zero");
  }
  // A log in local time is not in true Unix time. PyGPUEnergy's t0 is in local time, however the
  // log's times were saved since.
  if (header.utc_offset && !is_pygpuenergy_records(path)) return *header.utc_offset;
  return stated_zone ? *stated_zone : times.shift_into(extent, true);
}

RegionsFile read_json_regions(const Path& path, const Header& header, const FileTimes& times,
                              std::optional<Nanos> stated_zone) {
  RegionsFile file;
  Extent extent{latest_time, 0ns};
  const auto cover = [&](const auto& timed) {
    extent = {std::min(extent.begin, timed.start), std::max(extent.end, timed.end)};
  };
  if (is_pygpuenergy_records(path)) {
    file.marks = read_pygpuenergy_records(path, header.wall_begin);
    if (file.marks.spans.empty()) return file;
  } else {
    const TraceEvents events = read_trace_events(path);
    file = {regions_of(events), stacks_of(events)};
    if (file.marks.spans.empty()) std::ranges::for_each(events.python_calls, cover);
  }
  std::ranges::for_each(file.marks.spans, cover);
  if (extent.begin > extent.end) {
    throw Error(in_quotes(path.native()) + " has no events that last some time",
                "Give a trace in Chrome's format, such as that of torch.profiler");
  }
  const Nanos shift = shift_of_trace(path, extent, header, times, stated_zone);
  move_all(file.marks.spans, shift);
  move_stacks(file.stacks, shift);
  return file;
}

class RunWithRegions final : public Run {
 public:
  RunWithRegions(std::shared_ptr<const Run> run, std::shared_ptr<const RegionsFile> regions,
                 bool only_run, bool first_run)
      : Run(run->header()),
        run_(std::move(run)),
        regions_(std::move(regions)),
        only_run_(only_run),
        first_run_(first_run) {}

  std::vector<Warning> read_events(Sink& sink) const override { return run_->read_events(sink); }

  void read_marks(const Extent& extent, Marks& marks) const override {
    Marks recorded;
    run_->read_marks(extent, recorded);
    std::ranges::move(recorded.requests, std::back_inserter(marks.requests));
    const Nanos shift = header().begin - header().wall_begin;
    marks.warnings.insert(marks.warnings.end(), regions_->marks.warnings.begin(),
                          regions_->marks.warnings.end());
    std::size_t outside = 0;
    for (const Span& region : regions_->marks.spans) {
      const Nanos start = region.start + shift;
      const Nanos end = region.end + shift;
      if (start < extent.begin || end > extent.end) ++outside;
      if (start > extent.end || end < extent.begin) continue;
      marks.spans.push_back({std::max(start, extent.begin), std::min(end, extent.end),
                             marks.name_id(regions_->marks.names[region.name]),
                             marks.track_id(0, region.track, 0), 0, region.resumed, false,
                             marks.device_list_id(regions_->marks.device_lists[region.devices])});
    }
    if (outside == 0 || !only_run_) return;
    marks.warnings.push_back(
        {"regions-outside", text("{} of the {} regions reach outside the readings, "
                                 "and count only where there are some.",
                                 outside, regions_->marks.spans.size())});
  }

  /// The stacks of a trace with kernels replace sampled ones, because they tell what launched each.
  [[nodiscard]] Stacks read_stacks() const override {
    if (regions_->stacks.kernels.empty()) {
      if (Stacks sampled = run_->read_stacks(); !sampled.processes.empty()) return sampled;
    }
    if (!first_run_) return {};
    Stacks stacks = regions_->stacks;
    move_stacks(stacks, header().begin - header().wall_begin);
    return stacks;
  }

 private:
  std::shared_ptr<const Run> run_;
  std::shared_ptr<const RegionsFile> regions_;
  bool only_run_;
  bool first_run_;
};

}  // namespace

Recording with_regions_file(Recording recording, const Path& path, const ImportOptions& options) {
  const bool is_json = !recording.runs.empty() && is_json_file(path);
  if (!is_json && path.extension() == ".json" && path_exists(path)) {
    throw Error(text("{} does not begin as JSON does", in_quotes(path.native())),
                "Export the trace again, or name a CSV of regions .csv");
  }
  FileTimes times(recording, path, "regions", options.utc_offset);
  const auto regions = std::make_shared<const RegionsFile>(
      is_json ? read_json_regions(path, recording.runs.front()->header(), times, options.utc_offset)
              : RegionsFile{read_csv_regions(path, times)});
  for (auto& run : recording.runs)
    run = std::make_shared<RunWithRegions>(run, regions, recording.runs.size() == 1,
                                           &run == recording.runs.data());
  return recording;
}

}  // namespace joulemark::detail::inline import_folder
