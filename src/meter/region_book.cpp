#include "meter/region_book.h"

#include <malloc.h>
#include "analysis/segments.h"
#include "base/text.h"
#include "format/frame.h"
#include "format/log_reader.h"
#include "format/stack_file.h"
#include "functions/function_energy.h"
#include "load/load.h"

namespace joulemark::detail::inline meter_folder {
namespace {

/// Of marks. A slice takes about five times that much memory.
constexpr std::size_t slice_bytes = std::size_t{12} << 20U;
/// A report works out up to this much anew, with all that is known by then.
constexpr Nanos longest_unfolded = 90s;

/// The events of a log from an offset on.
class LogPart final : public Run {
 public:
  LogPart(const Header& header, Path path, std::size_t offset, const Extent& ends)
      : Run(header), path_(std::move(path)), offset_(offset), ends_(ends), next_offset_(offset) {}

  std::vector<Warning> read_events(Sink& sink) const override {
    if (path_exists(path_)) next_offset_ = read_log_part(path_, header_, offset_, ends_, sink);
    return {};
  }
  [[nodiscard]] std::size_t next_offset() const { return next_offset_; }

 private:
  Path path_;
  std::size_t offset_;
  Extent ends_;
  mutable std::size_t next_offset_;
};

}  // namespace

class RegionBook::OwnRun final : public Run {
 public:
  explicit OwnRun(std::shared_ptr<RegionBook> given)
      : Run(given->header_), book(std::move(given)) {}

  std::vector<Warning> read_events(Sink& sink) const override {
    const std::shared_lock lock(book->files_mutex_);
    for (std::size_t device = 0; device < book->outlines_.size(); ++device) {
      for (const Segment& stretch : book->outlines_[device].stretches())
        sink.outline(device, {stretch.start, stretch.end}, stretch.joules);
      sink.outline(device, {book->discarded_until_, book->discarded_until_}, {});
    }
    const Path log = book->folder_ / log_name;
    const auto run = !book->folder_.empty() && path_exists(log) ? open_log(log) : nullptr;
    return run ? run->read_events(sink) : std::vector<Warning>{};
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    const std::shared_lock lock(book->files_mutex_);
    if (book->folder_.empty() || book->discarded_until_ > extent.end) return;
    MarkReader(book->kept_marks_).read_rest({book->discarded_until_, extent.end}, marks);
  }

  [[nodiscard]] Stacks read_stacks() const override {
    return book->folder_.empty() ? Stacks() : read_stack_file(book->folder_);
  }

  std::shared_ptr<RegionBook> book;
};

RegionBook::RegionBook(Header header, Path folder, std::shared_ptr<Storage> storage)
    : header_(std::move(header)),
      folder_(std::move(folder)),
      storage_(std::move(storage)),
      discarded_until_(header_.begin),
      kept_marks_(folder_) {}

std::shared_ptr<const Run> RegionBook::as_run(std::shared_ptr<RegionBook> book) {
  return std::make_shared<OwnRun>(std::move(book));
}

RegionBook& RegionBook::of(const Run& run) { return *dynamic_cast<const OwnRun&>(run).book; }

RegionBook::Folded& RegionBook::folded() {
  if (folded_) return *folded_;
  return folded_.emplace(Folded{.until = header_.begin,
                                .marks = MarkReader(folder_),
                                .outlines = std::vector<PowerOutline>(header_.devices.size())});
}

void RegionBook::extend(const TalliedRun& run, Marks marks, Nanos to, bool outlined,
                        Folded& folded) {
  Analysis analysis = analyze({run});
  RunPlacement& placement = analysis.placements.front();
  // A curve needs readings around a time to say what it did.
  const Nanos lead = 30s + 2 * header_.interval;
  const auto log = std::make_shared<LogPart>(header_, folder_ / log_name, folded.log_offset,
                                             Extent{to - lead, to + lead});
  const Nanos from = std::exchange(folded.until, to);
  placement.run = log;
  placement.end = to;
  if (from > header_.begin || outlined) {
    for (Contribution& device : placement.devices) {
      device.from = from;
      device.joules = {};
    }
    visit_segments(placement,
                   [&](std::size_t device, const Segment& segment, const Status& /*status*/) {
                     const Segment part = segment.within(from, to);
                     placement.devices[device].joules += part.joules;
                     if (outlined) folded.outlines[device].add(part);
                   });
  }
  for (const Contribution& device : placement.devices)
    folded.sums.devices[device.index].joules += device.joules;
  for (ServedRequest& request : marks.requests) request.move_by(placement.offset);
  folded.requests.add(std::move(marks.requests));
  if (!folded.requests.is_unused()) folded.requests.add_power(analysis.placements, analysis.report);
  sum_regions(analysis, {0}, std::move(marks),
              {.progress = [&](Nanos time) { reached_ = std::clamp(time, from, to); }},
              &folded.slice, folded.sums);
  folded.log_offset = log->next_offset();
}

void RegionBook::fold(const TalliedRun& run, Nanos limit) {
  // The fit looks at both sides of a time, and a GPU's marks are written some time after it.
  const Nanos margin = std::min<Nanos>((limit - folded().until) / 8, 20s);
  const Nanos repeated_from = limit - margin - std::min<Nanos>(margin, 5s);
  Folded next = folded();  // So that a failure changes nothing.
  Marks marks;
  next.marks.advance({header_.begin, limit}, repeated_from, marks);
  next.slice.marked.end = limit;
  next.slice.last = false;
  extend(run, std::move(marks), limit - margin, true, next);
  next.requests.settle();
  next.slice = {{repeated_from, Nanos::max()}, limit, true, std::move(next.slice.calibrators)};
  folded_ = std::move(next);
}

const RegionBook::Folded& RegionBook::whole_of(const TalliedRun& run, bool outlined,
                                               std::optional<Folded>& scratch) {
  if (finished_ && !outlined) return *finished_;
  const Nanos end = std::max(run.tally.end, folded().until);
  work_ = folded().until;
  for (Nanos limit{};
       (limit = folded().marks.time_after(folded().slice.counted_until, slice_bytes)) < end;)
    fold(run, limit);
  if (run.tally.live && end - folded().until > longest_unfolded) fold(run, end);
  Folded& whole = scratch.emplace(folded());
  Marks marks;
  std::move(whole.marks)
      .read_rest({header_.begin, std::max(end, whole.slice.counted_until)}, marks);
  whole.marks = MarkReader(folder_);
  extend(run, std::move(marks), end, outlined, whole);
  whole.served = std::exchange(whole.requests, RequestBook(true)).finish();
  return run.tally.live ? whole : finished_.emplace(std::move(whole));
}

Serving RegionBook::settle_requests(const TalliedRun& run) {
  const std::lock_guard lock(mutex_);
  if (!folder_.empty() && run.tally.end > folded().slice.counted_until) fold(run, run.tally.end);
  Serving serving = folded().requests.sums().totals();
  serving.idle_joules = folded().requests.idle_joules();
  return serving;
}

void RegionBook::add_to(RegionSums& sums, ServingSums& serving, const TalliedRun& run,
                        const RunPlacement& whole) {
  if (folder_.empty()) return;
  const std::lock_guard lock(mutex_);
  std::optional<Folded> scratch;
  const Folded& all = whole_of(run, false, scratch);
  const RunPlacement alone = analyze({run}).placements.front();
  sums.add_run(all.sums, alone.devices, whole.devices);
  serving.add(all.served, whole.offset - alone.offset);
}

Path RegionBook::recording() const {
  const ScratchFolder* scratch = storage_ ? storage_->scratch() : nullptr;
  return scratch != nullptr ? scratch->path() : folder_.parent_path();
}

bool RegionBook::has_only_samples() const {
  const Path marks = folder_ / mark::folder_name;
  return !folder_.empty() && is_whole() && !path_exists(folder_ / stack_file_name) &&
         list_folder(marks) == std::vector{marks / mark::closed_name};
}

std::size_t RegionBook::size() const {
  if (folder_.empty()) return 0;
  std::error_code error;
  const std::uintmax_t log = std::filesystem::file_size(folder_ / log_name, error);
  return (error ? 0 : log) + MarkReader(folder_).size();
}

std::size_t RegionBook::grown() const {
  const std::size_t now = size();
  return now - std::min<std::size_t>(now, size_after_discard_);
}

bool RegionBook::discard_old(const TalliedRun& run, const TrimLog& trim) {
  const std::lock_guard lock(mutex_);
  const Nanos limit = folded().marks.time_after(folded().slice.counted_until, slice_bytes);
  const bool behind = limit < run.tally.end;
  if (run.tally.end > folded().slice.counted_until) fold(run, std::min(limit, run.tally.end));

  ScratchFolder* scratch = storage_->scratch();
  const std::unique_lock files(files_mutex_);
  outlines_ = folded().outlines;
  kept_marks_ = folded().marks;
  discarded_until_ = folded().until;
  for (const Path& removed : folded().marks.remove_read()) scratch->forget(removed);
  if (trim(folded().log_offset > slice_bytes / 64 ? folded().log_offset : 0, folded().until)) {
    folded().log_offset = 0;
    scratch->forget(folder_ / log_name);
  }
  size_after_discard_ = behind ? 0 : size();
  if (!behind) malloc_trim(0);  // Or the program would keep what a burst of marks has taken.
  return behind;
}

void RegionBook::discard_all(const TalliedRun& run) {
  const std::lock_guard lock(mutex_);
  std::optional<Folded> scratch;
  const Folded& whole = whole_of(run, true, scratch);
  const std::unique_lock files(files_mutex_);
  outlines_ = whole.outlines;
  discarded_until_ = whole.until + 1ns;
  folded_.reset();
  kept_marks_ = MarkReader(folder_);
  storage_->scratch()->forget(folder_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Removal RegionBook::mend() {
  ScratchFolder* scratch = folder_.empty() ? nullptr : storage_->scratch();
  if (scratch == nullptr) return Removal::none;
  const std::shared_lock lock(files_mutex_);  // Or what is being discarded would be put back.
  const Removal of_run = scratch->mend(folder_);
  return std::max(of_run, scratch->mend(folder_ / mark::folder_name));
}

Report own_report(const std::vector<TalliedRun>& runs, const std::set<std::string>& known_unused) {
  Analysis analysis = analyze(runs, known_unused);
  RegionSums sums;
  ServingSums serving;
  try {
    for (std::size_t run = 0; run < runs.size(); ++run)
      RegionBook::of(*runs[run].run).add_to(sums, serving, runs[run], analysis.placements[run]);
  } catch (const Error& error) {
    sums = {};  // The totals stand without the regions.
    serving = {};
    sums.warn({regions_failed, text("Regions are left out: {}", error.what())});
    analysis.report.complete = false;
  }
  std::move(sums).describe(analysis);
  std::move(serving).describe(analysis.report);
  split_among_functions(analysis);
  return with_source(std::move(analysis));
}

}  // namespace joulemark::detail::inline meter_folder
