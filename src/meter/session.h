#pragma once

#include "analysis/analysis.h"
#include "meter/storage.h"
#include "record/mark_site.h"
#include "record/recorder.h"

namespace joulemark::detail {

/// One run on this machine, from its first reading to its report. After construction, any thread
/// may call it, except that `stop` must run alone.
class Session {
 public:
  /// Something else that follows the run as it goes. Both parts are optional.
  struct Follower {
    /// Called once. The sink must outlive the session.
    std::function<Sink&(const Header&)> sink_for;
    /// Called on a background thread, after each write to the recording.
    std::function<void()> regularly;
  };

  /// The run begins now.
  Session(Selection selection, const Settings& settings, std::shared_ptr<Storage> storage,
          std::vector<std::string> command = {}, const Follower& follower = {});

  /// Ends the run ahead of `stop`. Until then, the follower goes on getting samples.
  void end(std::optional<int> exit_status) { recorder_->end(exit_status); }
  void stop(std::optional<int> exit_status = std::nullopt);
  /// For reports made after `stop`.
  void add_warning(const Warning& warning) { late_warnings_.push_back(warning); }

  /// Reads every sensor once, ahead of the schedule.
  void read_now();
  /// Waits, for a bounded time, until the followers have all energy up to `time`.
  void await(Nanos time);
  /// Brings the recording on disk up to date.
  void flush();

  [[nodiscard]] const MarkSite& marks() const { return marks_; }
  /// The run so far, with its totals taken from memory.
  [[nodiscard]] TalliedRun snapshot();

 private:
  void flush_marks();

  std::shared_ptr<Storage> storage_;
  Path folder_;  ///< Empty if the run is recorded nowhere.
  std::mutex marks_mutex_;
  MarkSite marks_;
  Header header_;
  std::unique_ptr<Tally> tally_;
  std::vector<Warning> late_warnings_;
  std::unique_ptr<Recorder> recorder_;  ///< Last, because its threads use the others.
};

}  // namespace joulemark::detail
