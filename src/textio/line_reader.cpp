#include "textio/line_reader.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

void append_utf8(std::string& out, char32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  unsigned trailing = 1;
  if (code >= 0x800) trailing = code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)));
  while (trailing-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * trailing)) & 0x3FU));
}

}  // namespace

std::uintmax_t size_of_log(const Path& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error && path_exists(path)) {
    throw Error(
        text("{} is a pipe, a device or a folder, and not a file that can be read more than once",
             in_quotes(path.native())),
        "Save it to a file first");
  }
  open_for_reading(path);  // Names the cause if it is missing or off limits.
  return size;
}

LineReader::LineReader(const Path& path, std::uintmax_t size)
    : path_(path), file_(open_for_reading(path)), remaining_(size) {}

std::optional<std::string_view> LineReader::next() {
  const auto find = [this](char end, std::size_t& known) {
    if (known <= position_) known = std::min(text_.find(end, position_), text_.size());
    return known;
  };
  while (true) {
    if (after_return_ && position_ < text_.size()) {
      if (text_[position_] == '\n') ++position_;
      after_return_ = false;
    }
    const std::size_t end = std::min(find('\n', next_feed_), find('\r', next_return_));
    const std::size_t searched = end - position_;
    if (searched > longest_line) {
      throw Error(
          text("line {} of {} is longer than 1 MiB", number_ + 1, in_quotes(path_.native())),
          "Check that this is the file that you meant");
    }
    terminated_ = end != text_.size();
    if (terminated_) after_return_ = text_[end] == '\r';
    if (!terminated_ && fill()) continue;
    if (!terminated_ && searched == 0) return std::nullopt;
    const std::string_view line = std::string_view(text_).substr(position_, searched);
    position_ += searched + (terminated_ ? 1 : 0);
    ++number_;
    // Files that were joined have a byte-order mark at each seam.
    return line.starts_with("\xEF\xBB\xBF") ? line.substr(3) : line;
  }
}

std::string LineReader::peek(std::size_t count) {
  while (text_.size() - position_ < count && fill()) {
  }
  return text_.substr(position_, count);
}

std::string LineReader::chunk() {
  while (text_.empty() && fill()) {
  }
  return std::exchange(text_, {});
}

std::optional<std::string> LineReader::rest(std::size_t limit) {
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path_, unknown);
  if (!unknown && size > limit) return std::nullopt;
  while (fill()) {
    if (text_.size() > limit) return std::nullopt;
    // Doubling near the limit would take three times as much.
    if (text_.size() > limit / 8) text_.reserve(limit + 4 * raw_.size());
  }
  return std::exchange(text_, {});
}

bool LineReader::fill() {
  text_.erase(0, std::exchange(position_, 0));
  next_feed_ = next_return_ = 0;
  raw_.resize(std::min<std::uintmax_t>(65536, remaining_));
  std::string_view bytes(raw_.data(), gzip_ ? gzip_->read(raw_) : read_fully(file_, raw_));
  remaining_ -= bytes.size();
  if (bytes.empty()) return false;
  if (encoding_ == Encoding::unknown && !gzip_ && bytes.starts_with("\x1F\x8B")) {
    gzip_.emplace(path_);
    remaining_ = UINTMAX_MAX;
    return fill();
  }
  if (encoding_ == Encoding::unknown) detect_encoding(bytes);
  if (encoding_ == Encoding::utf8) {
    text_ += bytes;
  } else {
    append_utf16(bytes);
  }
  return true;
}

void LineReader::detect_encoding(std::string_view& bytes) {
  for (const char* magic :
       {"\x1F\x8B", "PK\x03\x04", "BZh9", "\xFD\x37zXZ", "\x28\xB5\x2F\xFD", "\xD0\xCF\x11\xE0"}) {
    if (!bytes.starts_with(magic)) continue;
    throw Error(
        text("{} is a spreadsheet, or compressed with more than gzip", in_quotes(path_.native())),
        "Unpack it, or save it as CSV");
  }
  const bool wide = bytes.size() >= 4;
  encoding_ = Encoding::utf8;
  if (bytes.starts_with("\xFF\xFE") || (wide && bytes[0] != 0 && bytes[1] == 0 && bytes[3] == 0)) {
    encoding_ = Encoding::utf16_little;
  }
  if (bytes.starts_with("\xFE\xFF") || (wide && bytes[1] != 0 && bytes[0] == 0 && bytes[2] == 0)) {
    encoding_ = Encoding::utf16_big;
  }
}

void LineReader::append_utf16(std::string_view bytes) {
  const std::size_t high = encoding_ == Encoding::utf16_big ? 0 : 1;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const char32_t unit = static_cast<unsigned char>(bytes[i + high]) * 256U +
                          static_cast<unsigned char>(bytes[i + 1 - high]);
    const char32_t first = std::exchange(high_surrogate_, 0);
    if (unit >= 0xD800 && unit < 0xDC00) {
      high_surrogate_ = unit;
    } else if (unit >= 0xDC00 && unit < 0xE000) {
      append_utf8(text_,
                  first != 0 ? 0x10000 + (first - 0xD800) * 0x400 + (unit - 0xDC00) : 0xFFFD);
    } else {
      append_utf8(text_, unit);
    }
  }
}

}  // namespace joulemark::detail
