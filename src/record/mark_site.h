#pragma once

#include <optional>

#include "format/mark_mirror.h"
#include "format/scratch.h"
#include "joulemark/basics.h"

namespace joulemark::detail::inline record_folder {

/// Where programs write their marks for one run: the run's own folder if that is on a plain local
/// disk, and otherwise a local folder from which they are copied.
class MarkSite {
 public:
  /// `temporary` says that `run` is already in the local temporary folder.
  MarkSite(const Path& run, bool temporary);

  /// The folder for JOULEMARK_DIR; empty if marks cannot be taken.
  [[nodiscard]] const Path& folder() const { return folder_; }
  /// NAME=VALUE for a child, so that it marks for this run and for those around it.
  [[nodiscard]] std::vector<std::string> variables() const;

  /// The local folder, if there is one.
  [[nodiscard]] ScratchFolder* scratch() { return local_ ? &*local_ : nullptr; }
  /// Brings the run's folder up to date.
  void flush();
  /// Tells programs that outlive the run to stop marking. Returns what went wrong, if anything.
  std::optional<Warning> close();

 private:
  Path folder_;
  std::optional<ScratchFolder> local_;
  std::optional<MarkMirror> mirror_;
  int failure_ = 0;
};

/// Makes this process, and the children that it starts, mark for a run until this object goes.
class OwnMarks {
 public:
  /// Throws Error if too many recorders are running in this process.
  explicit OwnMarks(Path folder);
  ~OwnMarks();
  OwnMarks(const OwnMarks&) = delete;
  OwnMarks& operator=(const OwnMarks&) = delete;

 private:
  Path folder_;
};

}  // namespace joulemark::detail::inline record_folder
