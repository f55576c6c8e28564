#pragma once

#include "base/file.h"
#include "base/process.h"

namespace joulemark::detail::inline format_folder {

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

 private:
  OwningProcess process_;
  Path path_;
  File lock_;
};

}  // namespace joulemark::detail::inline format_folder
