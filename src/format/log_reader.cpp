#include "format/log_reader.h"

#include <sys/stat.h>

#include <cstring>

#include <unistd.h>
#include <algorithm>
#include "base/errors.h"
#include "base/text.h"
#include "format/event_codec.h"
#include "format/frame.h"
#include "format/mark_reader.h"
#include "format/sample_codec.h"
#include "format/stack_file.h"

namespace joulemark::detail::inline format_folder {
namespace {

struct Frame {
  FrameKind kind;
  std::string_view payload;  ///< Valid until the next frame is read.
};

std::size_t size_of(const File& file) {
  struct stat status{};
  return fstat(file.descriptor(), &status) == 0 ? status.st_size : 0;
}

/// Reads the frames in a log's first `size` bytes.
class FrameReader {
 public:
  FrameReader(File file, std::size_t size) : file_(std::move(file)), remaining_(size) {}

  /// The next `count` bytes, or fewer at the end.
  std::string_view take(std::size_t count) {
    count = std::min(count, remaining_);
    if (buffer_.size() - position_ < count) {
      constexpr std::size_t read_ahead = 32768;
      buffer_.erase(0, std::exchange(position_, 0));
      const std::size_t kept = buffer_.size();
      buffer_.resize(std::max(count, read_ahead));
      buffer_.resize(kept + read_fully(file_, std::span(buffer_).subspan(kept)));
    }
    const std::string_view bytes = std::string_view(buffer_).substr(position_, count);
    position_ += bytes.size();
    remaining_ -= bytes.size();
    return bytes;
  }

  /// Nothing at the end and at damage.
  std::optional<Frame> next() {
    FramePrefix prefix{};
    const std::string_view bytes = take(sizeof prefix);
    if (bytes.size() < sizeof prefix) return std::nullopt;
    std::memcpy(&prefix, bytes.data(), sizeof prefix);
    if (prefix.size > largest_payload) return std::nullopt;
    const std::string_view body = take(prefix.size + 1);
    if (body.size() != prefix.size + 1 || checksum(body) != prefix.checksum) return std::nullopt;
    return Frame{static_cast<FrameKind>(body.front()), body.substr(1)};
  }

  [[nodiscard]] std::size_t remaining() const { return remaining_; }

 private:
  File file_;
  std::size_t remaining_;
  std::string buffer_;
  std::size_t position_ = 0;
};

/// Passes frames on to a sink, after checking the invariants that consumers rely on.
class FrameDecoder {
 public:
  FrameDecoder(const Header& header, Sink& sink)
      : header_(header), sink_(sink), latest_(header.channels.size()) {}

  /// Of the latest frame that had any.
  [[nodiscard]] std::span<const Sample> samples() const { return batch_; }

  /// False if the frame is malformed.
  bool deliver(const Frame& frame) {
    switch (frame.kind) {
      case FrameKind::samples:
        return deliver_samples(frame.payload);
      case FrameKind::fault: {
        const auto fault = decode_fault(frame.payload, header_.channels.size());
        if (fault) sink_.fault(*fault);
        return fault.has_value();
      }
      case FrameKind::warning: {
        const auto warning = decode_warning(frame.payload);
        if (warning) sink_.warning(*warning);
        return warning.has_value();
      }
      case FrameKind::end: {
        const auto ending = decode_ending(frame.payload);
        if (!ending || ending->time < header_.begin || std::exchange(ended_, true)) return false;
        sink_.end(*ending);
        return true;
      }
      case FrameKind::close:
        if (ended_) sink_.close();
        return ended_;
      default:  // The header, and kinds that a later release may add.
        return true;
    }
  }

 private:
  bool deliver_samples(std::string_view payload) {
    if (!decode_samples(payload, header_.channels.size(), batch_)) return false;
    for (const Sample& sample : batch_) {
      if (sample.time < std::exchange(latest_[sample.channel], sample.time)) return false;
    }
    sink_.samples(batch_);
    return true;
  }

  const Header& header_;
  Sink& sink_;
  std::vector<Nanos> latest_;
  std::vector<Sample> batch_;
  bool ended_ = false;
};

class LoggedRun final : public Run {
 public:
  LoggedRun(Path path, std::size_t size, Header header)
      : Run(std::move(header)), path_(std::move(path)), size_(size) {}

  std::vector<Warning> read_events(Sink& sink) const override {
    FrameReader reader(open_for_reading(path_), size_);
    reader.take(log_magic.size());
    FrameDecoder decoder(header_, sink);
    for (std::size_t left = reader.remaining(); left > 0; left = reader.remaining()) {
      const auto frame = reader.next();
      if (!frame || !decoder.deliver(*frame)) {
        return {{"recording-damaged",
                 text("{} is cut or damaged after byte {}, so its last {} bytes were dropped.",
                      in_quotes(path_.native()), size_ - left, left)}};
      }
    }
    return {};
  }

  void read_marks(const Extent& extent, Marks& marks) const override {
    MarkReader(path_.parent_path()).read_rest(extent, marks);
  }

  [[nodiscard]] Stacks read_stacks() const override { return read_stack_file(path_.parent_path()); }

 private:
  Path path_;
  std::size_t size_;  ///< Fixed at opening, so that every replay of a growing log is the same.
};

}  // namespace

void check_format_version(const Path& path, double version) {
  if (version <= format_version) return;
  throw Error(text("{} has format version {}, and this joulemark reads up to version {}",
                   in_quotes(path.native()), version, format_version),
              "Upgrade joulemark");
}

std::shared_ptr<const Run> open_log(const Path& path) {
  File file = open_for_reading(path);
  const std::size_t size = size_of(file);
  FrameReader reader(std::move(file), size);
  const std::string magic(reader.take(log_magic.size()));
  if (magic.size() < log_magic.size() || !magic.starts_with(log_magic.substr(0, 7))) return nullptr;
  check_format_version(path, static_cast<unsigned char>(magic.back()));
  const auto frame = reader.next();
  if (!frame || frame->kind != FrameKind::header) return nullptr;
  auto header = decode_header(frame->payload);
  if (!header) return nullptr;
  return std::make_shared<LoggedRun>(path, size, std::move(*header));
}

std::size_t read_log_part(const Path& path, const Header& header, std::size_t offset,
                          const Extent& ends, Sink& sink) {
  File file = open_for_reading(path);
  const std::size_t size = size_of(file);
  offset = std::min(std::max(offset, log_magic.size()), size);
  lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_SET);
  FrameReader reader(std::move(file), size - offset);
  FrameDecoder decoder(header, sink);
  for (auto frame = reader.next(); frame && decoder.deliver(*frame); frame = reader.next()) {
    if (frame->kind != FrameKind::samples || decoder.samples().empty()) continue;
    const auto [earliest, latest] = std::ranges::minmax(decoder.samples(), {}, &Sample::time);
    if (latest.time < ends.begin) offset = size - reader.remaining();
    if (earliest.time > ends.end) break;
  }
  return offset;
}

}  // namespace joulemark::detail::inline format_folder
