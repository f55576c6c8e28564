#include "format/log_writer.h"

#include <fcntl.h>

#include <unistd.h>
#include "base/errors.h"
#include "base/text.h"
#include "format/event_codec.h"
#include "format/sample_codec.h"

namespace joulemark::detail::inline format_folder {

LogWriter::LogWriter(const Path& path, const Header& header)
    : path_(path), file_(path, O_WRONLY | O_CREAT | O_EXCL) {
  if (!file_) fail(errno);
  write(FrameKind::header, encode(header));
}

void LogWriter::samples(std::span<const Sample> batch) {
  // Small frames bound both the reader's memory and what one damaged byte can cost.
  constexpr std::size_t per_frame = 4096;
  for (std::size_t start = 0; start < batch.size(); start += per_frame) {
    write(FrameKind::samples,
          encode_samples(batch.subspan(start, std::min(per_frame, batch.size() - start))));
  }
}

void LogWriter::fault(const Fault& fault) { write(FrameKind::fault, encode(fault)); }

void LogWriter::warning(const Warning& warning) { write(FrameKind::warning, encode(warning)); }

void LogWriter::end(const Ending& ending) { write(FrameKind::end, encode(ending)); }

void LogWriter::close() { write(FrameKind::close, ""); }

bool LogWriter::keep_from(std::size_t offset, const Header& header) {
  const File old(path_, O_RDONLY);
  if (failure_ || !old || lseek(old.descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0)
    return false;
  const Path draft = path_.native() + ".new";
  unlink(draft.c_str());
  LogWriter next(draft, header);
  std::string buffer(65536, '\0');
  bool whole = !next.failure_;
  while (const std::size_t count = whole ? read_fully(old, buffer) : 0)
    whole = write_fully(next.file_.descriptor(), {buffer.data(), count}) == 0;
  whole = whole && rename(draft.c_str(), path_.c_str()) == 0;
  if (whole) file_ = std::move(next.file_);
  unlink(draft.c_str());
  return whole;
}

void LogWriter::write(FrameKind kind, std::string_view payload) {
  if (failure_) return;
  append_frame(pending_, kind, payload);
  if (const int code = write_fully(file_.descriptor(), pending_); code != 0) fail(code);
  pending_.clear();
}

void LogWriter::fail(int code) {
  failure_ = Warning{
      "recording-failed",
      text("The recording stops early, because {} could not be written: {}. The totals here are "
           "unaffected. Free some space, or record to another disk.",
           in_quotes(path_.native()), errno_text(code))};
}

}  // namespace joulemark::detail::inline format_folder
