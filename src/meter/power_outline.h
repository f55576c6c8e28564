#pragma once

#include "analysis/segment.h"
#include "model/recording.h"

namespace joulemark::detail::inline meter_folder {

/// A device's energy over a run, in at most some thousand stretches, which widen as it goes on.
class PowerOutline {
 public:
  /// In order of time.
  void add(const Segment& segment);
  [[nodiscard]] const Segments& stretches() const { return stretches_; }

 private:
  void append(const Segment& segment);

  Segments stretches_;
  Nanos width_ = 100ms;
};

}  // namespace joulemark::detail::inline meter_folder
