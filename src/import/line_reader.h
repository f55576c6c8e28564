#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace joulemark::detail {

/// Streams the lines of a text file as UTF-8, whatever its line ends, with or without a byte-order
/// mark, and from UTF-16 too. Throws Error for a file that is not text.
class LineReader {
 public:
  static constexpr std::size_t longest_line = std::size_t{1} << 20U;

  /// Reads at most `size` bytes, so that several passes over a growing file see the same lines.
  explicit LineReader(const Path& path, std::uintmax_t size = UINTMAX_MAX);

  /// Without its line end, and valid until the next call.
  std::optional<std::string_view> next();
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
  std::uintmax_t remaining_;
  Encoding encoding_ = Encoding::unknown;
  std::string raw_;
  std::string text_;
  std::size_t position_ = 0;
  std::size_t number_ = 0;
  bool terminated_ = true;
  bool after_return_ = false;
  char32_t high_surrogate_ = 0;
};

}  // namespace joulemark::detail
