#pragma once

// A recording folder holds manifest.json and one subfolder for each run. No file is ever shared
// between writers, so they need no lock, on any file system.

#include <string>

#include "base/file.h"
#include "model/recording.h"

namespace joulemark::detail::inline format_folder {

/// A recorder's place in a launch. No part holds an @ or a /.
struct Seat {
  std::string attempt;  ///< Changes with each requeue or restart.
  std::string launch;   ///< The same for all ranks; may be empty.
  std::string rank;
};

/// The right to add runs to a recording folder.
class RecordingFolder {
 public:
  /// Starts a recording in a new or empty folder, or joins one of the same non-empty `job`.
  /// Throws Error for anything else, and changes nothing that was there.
  /// Of those with a `seat`, it takes one launch for each attempt, and each of its ranks once.
  RecordingFolder(const Path& path, const std::string& job, const std::optional<Seat>& seat = {});

  /// Makes the subfolder for one run. Throws SystemError.
  Path add_run();
  /// Takes back everything that this object made, when there turns out to be nothing to record.
  void discard();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;  ///< Absolute, because the program may change its directory.
  std::string job_;
  bool made_folder_ = false;
  std::vector<Path> runs_;
  Path seat_;
};

/// Whether the file is a recording's manifest, or lies in the folder of one of its runs.
bool is_part_of_recording(const Path& file);

/// Opens a recording folder, or the subfolder of one run. Throws Error if it is neither.
Recording open_folder(const Path& path);

}  // namespace joulemark::detail::inline format_folder
