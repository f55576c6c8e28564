#include "meter/power_outline.h"

#include <utility>

namespace joulemark::detail::inline meter_folder {

void PowerOutline::append(const Segment& segment) {
  Segment* last = stretches_.empty() ? nullptr : &stretches_.back();
  // A gap stays one, unless it is short beside a stretch.
  if (last == nullptr || last->length() >= width_ || segment.start - last->end > width_ / 4) {
    stretches_.push_back({segment.start, segment.end, segment.joules});
  } else {
    last->end = segment.end;
    last->joules += segment.joules;
  }
}

void PowerOutline::add(const Segment& segment) {
  constexpr std::size_t most = 2048;
  if (segment.length() > 0ns) append(segment);
  while (stretches_.size() > most) {
    width_ *= 2;
    for (const Segment& stretch : std::exchange(stretches_, {})) append(stretch);
  }
}

}  // namespace joulemark::detail::inline meter_folder
