#pragma once

#include <optional>

#include "base/file.h"
#include "format/frame.h"
#include "model/recording.h"

namespace joulemark::detail::inline format_folder {

/// Appends a run's events to a new sample log, each with one write and no buffering.
///
/// It never throws for I/O. After a failure it writes nothing more, so the log stays a valid
/// prefix of the run.
class LogWriter final : public Sink {
 public:
  LogWriter(const Path& path, const Header& header);

  void samples(std::span<const Sample> batch) override;
  void fault(const Fault& fault) override;
  void warning(const Warning& warning) override;
  void end(const Ending& ending) override;
  void close() override;

  /// Replaces the log with one that has `header`, and the frames from `offset` on. Returns whether
  /// it did. Otherwise the log is as it was.
  bool keep_from(std::size_t offset, const Header& header);

  /// Set once a write has failed.
  [[nodiscard]] const std::optional<Warning>& failure() const { return failure_; }

 private:
  void write(FrameKind kind, std::string_view payload);
  void fail(int code);

  Path path_;
  File file_;
  std::string pending_{log_magic};
  std::optional<Warning> failure_;
};

}  // namespace joulemark::detail::inline format_folder
