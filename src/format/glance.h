#pragma once

#include "base/file.h"
#include "base/time.h"

namespace joulemark::detail::inline format_folder {

/// Tells whether a folder is as it was, for a fraction of the cost of listing it.
class FolderGlance {
 public:
  explicit FolderGlance(Path folder) : folder_(std::move(folder)) {}

  /// Whether a file may have come, gone or grown since the last call.
  bool may_have_changed();

 private:
  struct Entry {
    std::string path;
    std::optional<std::int64_t> size;
  };

  Path folder_;
  std::optional<Nanos> changed_;  ///< Empty unless `files_` can be trusted.
  std::vector<Entry> files_;
};

}  // namespace joulemark::detail::inline format_folder
