#pragma once

#include "analysis/profile.h"
#include "api/storage.h"
#include "record/recorder.h"

namespace joulemark::detail {

/// One run on this machine, from its first reading to its report.
class Session {
 public:
  /// The run begins now.
  Session(Selection selection, const Settings& settings, Storage& storage,
          std::vector<std::string> command = {});

  void stop(std::optional<int> exit_status = std::nullopt);

  /// Reads every sensor once, ahead of the schedule.
  void read_now();
  /// Where the run is recorded; empty if nowhere.
  [[nodiscard]] const Path& folder() const { return folder_; }
  /// The run so far, with its totals taken from memory.
  [[nodiscard]] TalliedRun snapshot();

 private:
  Path folder_;
  std::shared_ptr<const Header> header_;
  std::unique_ptr<Tally> tally_;
  std::optional<Warning> log_failure_;
  std::optional<Recorder> recorder_;  ///< Last, because its threads use the others.
};

}  // namespace joulemark::detail
