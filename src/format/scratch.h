#pragma once

#include <map>
#include <mutex>
#include "base/file.h"
#include "base/process.h"

namespace joulemark::detail::inline format_folder {

/// What somebody else has done to a temporary folder, from the least harm to the most.
enum class Removal : std::uint8_t {
  none,
  undone,  ///< All that was known of is back. A file may have come and gone unseen.
  lossy,
};

/// A private temporary folder that is removed with this object.
///
/// It lives in $TMPDIR/joulemark-UID and is locked while its owner lives. The kernel drops the
/// lock when the owner is killed, and the next ScratchFolder then removes what was left.
class ScratchFolder {
 public:
  /// Throws Error.
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }

  /// Leaves it in place whatever becomes of this process, or no longer.
  void keep(bool kept) const;

  /// Holds the files of a subfolder open, and puts back whatever somebody has removed since the
  /// last call, as a cleaner of /tmp does. Any thread may call these two.
  Removal mend(const Path& folder);
  /// For what this process itself removes or replaces: a file, or all within a folder.
  void forget(const Path& path);

 private:
  /// Returns whether the folder is there, and ours.
  bool claim();

  OwningProcess process_;
  Path path_;
  File lock_;
  std::mutex mutex_;
  std::map<Path, File> known_;  ///< Only some are open.
  std::size_t held_ = 0;
};

}  // namespace joulemark::detail::inline format_folder
