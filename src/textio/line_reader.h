#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "textio/gzip.h"

namespace joulemark::detail {

/// Throws Error unless it is a readable file. A log is read more than once, so a pipe will not do.
std::uintmax_t size_of_log(const Path& path);

/// Streams the lines of a text file as UTF-8, whatever its line ends, with or without a byte-order
/// mark, and from UTF-16 and gzip too. Throws Error for a file that is not text.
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
  enum class Encoding : std::uint8_t { unknown, utf8, utf16_little, utf16_big };

  bool fill();
  void detect_encoding(std::string_view& bytes);
  void append_utf16(std::string_view bytes);

  Path path_;
  File file_;
  std::optional<GzipStream> gzip_;
  std::uintmax_t remaining_;
  Encoding encoding_ = Encoding::unknown;
  std::string raw_;
  std::string text_;
  std::size_t position_ = 0;
  /// Where `text_` next has each line end, as last searched for.
  std::size_t next_feed_ = 0;
  std::size_t next_return_ = 0;
  std::size_t number_ = 0;
  bool terminated_ = true;
  bool after_return_ = false;
  char32_t high_surrogate_ = 0;
};

}  // namespace joulemark::detail
