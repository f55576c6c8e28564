#pragma once

#include "meter/window_book.h"
#include "record/recorder.h"

namespace joulemark::detail {

/// One GPU's energy between given times. It marks and stores nothing.
class GpuWindows {
 public:
  using Window = std::shared_ptr<WindowRecord>;

  explicit GpuWindows(const Device& gpu);

  /// `start` may lie up to half a minute back. Windows of one name are taken to draw alike, and
  /// one without a name is too long to need a fit.
  Window open(std::string name, Nanos start);
  void close(const Window& window, Nanos end) { book_->close(*window, end, false); }
  /// Of a closed one. Waits for a reading that covers its end. Nothing if it has a gap.
  std::optional<Joules> joules(const Window& window);

 private:
  std::unique_ptr<WindowBook> book_;
  Recorder recorder_;  ///< Last, because its threads use the book.
};

}  // namespace joulemark::detail
