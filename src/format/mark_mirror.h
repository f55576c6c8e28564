#pragma once

#include <map>

#include "base/file.h"

namespace joulemark::detail::inline format_folder {

/// Whether storing into a mapped file there is safe. On a network file system it can stall, and on
/// one that copies on write, a full disk raises SIGBUS although the space was reserved.
bool suits_mapping(const Path& folder);

/// Keeps a copy of a marks folder up to date, writing each record once.
class MarkMirror {
 public:
  /// Both are `marks` folders, which must exist.
  MarkMirror(Path source, Path target) : source_(std::move(source)), target_(std::move(target)) {}

  /// Returns 0 or an errno. What failed is tried again next time.
  int update();

 private:
  /// The part of a chunk that is not copied yet.
  struct Tail {
    std::size_t next = 0;
    std::size_t end = 0;
  };
  struct Progress {
    std::size_t size = 0;  ///< Of the chunks that have been seen.
    std::vector<Tail> tails;
    bool created = false;
  };

  int update_file(const Path& name, Progress& progress);
  int copy_tail(const File& from, const File& to, Tail& tail);

  Path source_;
  Path target_;
  std::map<Path, Progress> files_;
  std::string buffer_;
};

}  // namespace joulemark::detail::inline format_folder
