#pragma once

#include <deque>

#include "import/window_log.h"
#include "joulemark/report.h"

namespace joulemark::detail::inline meter_folder {

/// Hands out the rows of a window log as if they were being measured.
class Replay {
 public:
  /// With `match_names`, a window gets the next row of its name; otherwise the next row of all.
  Replay(const Path& path, bool match_names);

  /// Throws Error if the log lacks one of `devices`.
  void check_devices(const std::string& devices) const;
  /// Throws Error if there is no such row left.
  std::pair<Seconds, WindowResult> play(const std::string& name, const std::string& devices);
  /// The mean power of the window played last, or before any, of the first.
  [[nodiscard]] std::map<std::string, std::optional<Watts>> power() const;
  /// Of the windows played so far.
  [[nodiscard]] Report report() const;

 private:
  Path path_;
  WindowLog log_;
  WindowLog played_;
  bool match_names_;
  std::map<std::string, std::deque<std::size_t>> waiting_;
};

}  // namespace joulemark::detail::inline meter_folder
