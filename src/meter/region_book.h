#pragma once

#include <atomic>
#include <shared_mutex>

#include "format/mark_reader.h"
#include "meter/power_outline.h"
#include "meter/storage.h"
#include "regions/attribution.h"
#include "serving/request_book.h"

namespace joulemark::detail::inline meter_folder {

/// The regions and requests of one of this process's runs, worked out a slice of time after
/// another.
///
/// What is old is folded into sums, once. So a report costs what is new, its memory does not depend
/// on the run's length, and a temporary recording need not be kept whole. Any thread may call it.
class RegionBook {
 public:
  /// Replaces the log with its frames from an offset on, to begin at a time. Returns whether it
  /// did.
  using TrimLog = std::function<bool(std::size_t, Nanos)>;

  /// `folder` is empty if the run is recorded nowhere.
  RegionBook(Header header, Path folder, std::shared_ptr<Storage> storage);

  /// The run, for a report's way back to its samples. Of what has been discarded, it has an outline
  /// of the power, and no marks.
  static std::shared_ptr<const Run> as_run(std::shared_ptr<RegionBook> book);
  /// The book behind such a run.
  static RegionBook& of(const Run& run);

  /// Folds all that it can of a live run, which must be on disk. Returns the requests and the idle
  /// energy that are charged by then. No later call takes any of those joules back.
  Serving settle_requests(const TalliedRun& run);

  /// Adds the run's regions and requests. All of `run` must be on disk. `whole` is its place in the
  /// report.
  void add_to(RegionSums& sums, ServingSums& serving, const TalliedRun& run,
              const RunPlacement& whole);
  /// How far that has come, from 0 to 1, for a run that ends at `end`.
  [[nodiscard]] double progress(Nanos end) const {
    return std::clamp(Seconds(reached_.load() - work_.load()) / (end - work_.load() + 1ns), 0.0,
                      1.0);
  }
  /// Whether the folder still has the whole run.
  [[nodiscard]] bool is_whole() const {
    const std::shared_lock lock(files_mutex_);
    return discarded_until_ == header_.begin;
  }

  /// Whether the run has no marks, no word of lost ones, and no stacks.
  [[nodiscard]] bool has_only_samples() const;
  /// The bytes of the run's files.
  [[nodiscard]] std::size_t size() const;
  /// The bytes that those have gained since anything was last discarded.
  [[nodiscard]] std::size_t grown() const;
  /// Folds the next slice, and removes what is folded. Returns whether another one is due.
  bool discard_old(const TalliedRun& run, const TrimLog& trim);
  /// For a run that has ended: folds all of it, and removes its folder.
  void discard_all(const TalliedRun& run);

  /// Puts back what somebody has removed from the temporary folder, as `ScratchFolder::mend`.
  Removal mend();

  [[nodiscard]] const Path& folder() const { return folder_; }
  /// The folder to give to `joulemark report`.
  [[nodiscard]] Path recording() const;

 private:
  class OwnRun;
  /// The run up to some time.
  struct Folded {
    Nanos until{};
    MarkReader marks;
    std::size_t log_offset = 0;
    std::vector<PowerOutline> outlines;
    Slice slice;
    RegionSums sums;
    RequestBook requests{true};
    ServingSums served;  ///< What that book has come to, for a run up to its end.
  };

  /// Made at its first use, so that a run without marks never loads the code of regions.
  Folded& folded();
  /// Folds one slice that ends a little before `limit`.
  void fold(const TalliedRun& run, Nanos limit);
  /// Adds the time up to `to`.
  void extend(const TalliedRun& run, Marks marks, Nanos to, bool outlined, Folded& folded);
  const Folded& whole_of(const TalliedRun& run, bool outlined, std::optional<Folded>& scratch);

  const Header header_;
  const Path folder_;
  const std::shared_ptr<Storage> storage_;  ///< Keeps a temporary folder in place.
  std::atomic<Nanos> work_;  ///< From where the latest report had to work, and how far it has come.
  std::atomic<Nanos> reached_;
  std::atomic<std::size_t> size_after_discard_ = 0;

  std::mutex mutex_;  ///< Held while folding. Guards the next two.
  std::optional<Folded> folded_;
  std::optional<Folded> finished_;  ///< All of it, once the run has ended.

  mutable std::shared_mutex files_mutex_;  ///< Exclusive while files are removed. Guards the rest.
  Nanos discarded_until_;
  std::vector<PowerOutline> outlines_;
  MarkReader kept_marks_;
};

inline constexpr const char* regions_failed = "regions-missing";

/// The report of this process's own runs, with their regions. `known_unused` is as for `analyze`.
Report own_report(const std::vector<TalliedRun>& runs,
                  const std::set<std::string>& known_unused = {});

}  // namespace joulemark::detail::inline meter_folder
