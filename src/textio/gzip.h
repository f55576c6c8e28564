#pragma once

#include <memory>

#include "base/file.h"

namespace joulemark::detail {

/// Unpacks a gzip file as it is read. It uses the system's zlib, loaded on first use, so that
/// building needs no package for it.
class GzipStream {
 public:
  /// Throws Error if the file cannot be opened, or the system has no zlib.
  explicit GzipStream(Path path);

  /// Fills `buffer` unless the content ends first, and returns the count. Throws Error at damage.
  std::size_t read(std::span<char> buffer);

 private:
  Path path_;
  std::unique_ptr<void, int (*)(void*)> stream_;
};

}  // namespace joulemark::detail
