#pragma once

#include "analysis/analysis.h"
#include "format/glance.h"
#include "meter/region_book.h"
#include "meter/storage.h"
#include "meter/window_book.h"
#include "record/mark_site.h"
#include "record/recorder.h"

namespace joulemark::detail::inline meter_folder {

/// One run on this machine, from its first reading to its report. After construction, any thread
/// may call it, except that `stop` must run alone.
class Session {
 public:
  static constexpr std::size_t usual_kept_bytes = std::size_t{12} << 20U;

  struct Options {
    /// Without one, nothing is recorded on disk and there are no marks.
    std::shared_ptr<Storage> storage;
    std::vector<std::string> command;
    bool has_windows = false;
    bool counts_past_end = false;
    /// Called on a background thread, about once a second, with the windows up to date.
    std::function<void()> regularly;
    Clock* clock = &system_clock();
    /// Each time that a temporary recording has grown by this, it is folded into totals.
    std::size_t kept_bytes = usual_kept_bytes;
  };

  /// The run begins now.
  Session(Selection selection, const Settings& settings, Options options);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Ends the run ahead of `stop`. Until then, sampling goes on.
  void end(std::optional<int> exit_status) {
    if (recorder_) recorder_->end(exit_status);
  }
  void stop(std::optional<int> exit_status = std::nullopt);
  /// Before `stop`, it is recorded too.
  void warn(const std::optional<Warning>& warning);

  /// Reads every sensor once, ahead of the schedule.
  void read_now();
  /// Waits, for a bounded time, until the sensors have accounted for all energy up to `time`.
  void await(Nanos time);

  [[nodiscard]] const MarkSite& marks() const { return marks_; }
  /// The run's own; empty if it is recorded nowhere.
  [[nodiscard]] const Path& folder() const { return folder_; }
  [[nodiscard]] const Header& header() const { return header_; }
  /// The run so far, with its totals taken from memory.
  [[nodiscard]] TalliedRun snapshot();
  /// The same, and all of it is then on disk.
  [[nodiscard]] TalliedRun recorded_snapshot();
  /// The totals up to the latest readings, even after `end`. It needs `counts_past_end`.
  [[nodiscard]] RunTally past_end();

  /// These need `has_windows`.
  [[nodiscard]] WindowBook& windows() { return *windows_; }
  /// A window that is no region. `start` may lie up to half a minute back. Windows of one name are
  /// taken to draw alike, and one without a name is too long to need a fit.
  std::shared_ptr<WindowRecord> open_window(std::string name, Nanos start,
                                            std::vector<std::size_t> devices = {0});
  /// Of a closed one. Waits for a reading that covers its end. Nothing if it has a gap.
  std::optional<Joules> joules_of(WindowRecord& window);

 private:
  void flush_marks();
  void mend_folders();
  [[nodiscard]] bool is_due_to_fold() const;
  [[nodiscard]] Nanos pause_between_looks() const;
  Nanos watch_files();
  Nanos fold_files();
  /// Returns whether there were temporary files to watch.
  bool stop_watching();

  Clock& clock_;
  std::shared_ptr<Storage> storage_;
  Path folder_;  ///< Empty if the run is recorded nowhere.
  std::mutex marks_mutex_;
  MarkSite marks_;
  Header header_;
  std::unique_ptr<Tally> tally_;
  std::unique_ptr<Tally> unending_;
  std::unique_ptr<WindowBook> windows_;
  std::shared_ptr<RegionBook> regions_;
  std::shared_ptr<const Run> run_;
  std::mutex mend_mutex_;  ///< Guards the next one.
  Removal told_removal_ = Removal::none;
  std::size_t kept_bytes_;

  std::mutex watch_mutex_;  ///< Guards the next four, and `keeper_`.
  bool watching_;
  Nanos looked_{};
  Nanos next_look_{};
  FolderGlance marks_glance_;
  // These two are last, because their threads use the others.
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<Routine> keeper_;
};

}  // namespace joulemark::detail::inline meter_folder
