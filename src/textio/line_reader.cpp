#include "textio/line_reader.h"

#include <fcntl.h>
#include <iconv.h>
#include <zlib.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline textio_folder {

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
    : path_(path),
      file_(gzdopen(fcntl(open_for_reading(path).descriptor(), F_DUPFD_CLOEXEC, 0), "rb"), gzclose),
      remaining_(size) {
  if (!file_)
    throw SystemError(errno, "cannot read " + in_quotes(path.native()),
                      "Raise the limit on open files");
  if (gzdirect(file_.get()) == 0) remaining_ = UINTMAX_MAX;
}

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
  const auto wanted = static_cast<unsigned>(std::min<std::uintmax_t>(65536, remaining_));
  raw_.resize(undecoded_ + wanted);
  const int count = gzread(file_.get(), raw_.data() + undecoded_, wanted);
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO)
    throw SystemError(errno, "cannot read " + in_quotes(path_.native()), "Check the path");
  if (code != Z_OK) {
    throw Error(text("{} is compressed, and is cut short or damaged", in_quotes(path_.native())),
                "Save what is left of it with `gzip -dc FILE > log`, and use that");
  }
  if (count <= 0) return false;
  remaining_ -= count;
  raw_.resize(undecoded_ + count);
  if (!std::exchange(begun_, true)) begin(raw_);
  if (!from_utf16_) {
    // A crash can leave megabytes of NULs in a file. They damage one line, however many they are.
    const auto both_nul = [](char a, char b) { return a == 0 && b == 0; };
    if (raw_.find('\0') != std::string::npos)
      raw_.erase(std::ranges::unique(raw_, both_nul).begin(), raw_.end());
    text_ += raw_;
    return true;
  }
  std::string decoded(2 * raw_.size(), '\0');
  char* from = raw_.data();
  char* to = decoded.data();
  std::size_t room = decoded.size();
  undecoded_ = raw_.size();
  while (iconv(from_utf16_.get(), &from, &undecoded_, &to, &room) == SIZE_MAX && errno == EILSEQ)
    from[0] = from[1] = '?';  // Half a character becomes a whole one, which is no digit.
  text_.append(decoded.data(), to);
  raw_.erase(0, raw_.size() - undecoded_);
  return true;
}

void LineReader::begin(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(decoder) == -1)
      throw SystemError(errno, "this system cannot read UTF-16", "Save the file as UTF-8");
    from_utf16_.reset(decoder, iconv_close);
  } else if (bytes.substr(0, 16).find('\0') != std::string_view::npos) {
    throw Error(text("{} is not plain text: it may be a spreadsheet, an archive, or UTF-16 without "
                     "a byte-order mark",
                     in_quotes(path_.native())),
                "Unpack it, or save it as CSV in UTF-8");
  }
}

}  // namespace joulemark::detail::inline textio_folder
