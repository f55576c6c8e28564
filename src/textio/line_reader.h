#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace joulemark::detail::inline textio_folder {

/// Throws Error unless it is a readable file. A log is read more than once, so a pipe will not do.
std::uintmax_t size_of_log(const Path& path);

/// Streams the lines of a text file as UTF-8, whatever its line ends. The file may be in gzip, and
/// is UTF-8 unless a byte-order mark says UTF-16. Throws Error for a file that is not text.
class LineReader {
 public:
  static constexpr std::size_t longest_line = std::size_t{1} << 20U;

  /// Reads at most `size` bytes, so that several passes over a growing file see the same lines.
  explicit LineReader(const Path& path, std::uintmax_t size = UINTMAX_MAX);

  /// Without its line end, and valid until the next call.
  std::optional<std::string_view> next();
  /// The next characters, up to `count`, which stay to be read.
  std::string peek(std::size_t count);
  /// The next piece of text, however it is cut into lines. Empty at the end.
  std::string chunk();
  /// All that is left, or nothing if that, or the file, is more than `limit` bytes.
  std::optional<std::string> rest(std::size_t limit);
  /// Of the line returned last, from 1.
  [[nodiscard]] std::size_t number() const { return number_; }
  /// False if the file ended inside that line.
  [[nodiscard]] bool terminated() const { return terminated_; }

 private:
  bool fill();
  void begin(std::string_view bytes);

  Path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::uintmax_t remaining_;
  bool begun_ = false;
  std::shared_ptr<void> from_utf16_;  ///< An iconv_t.
  std::size_t undecoded_ = 0;         ///< The start of a character, at the front of `raw_`.
  std::string raw_;
  std::string text_;
  std::size_t position_ = 0;
  /// Where `text_` next has each line end, as last searched for.
  std::size_t next_feed_ = 0;
  std::size_t next_return_ = 0;
  std::size_t number_ = 0;
  bool terminated_ = true;
  bool after_return_ = false;
};

}  // namespace joulemark::detail::inline textio_folder
