#include "regions/history.h"

namespace joulemark::detail {

void History::add(const Channel& channel, const Sample& sample) {
  curve_.add(channel, sample, scratch_);
  if (scratch_.empty()) return;
  recent_.insert(recent_.end(), scratch_.begin(), scratch_.end());
  scratch_.clear();
  // By count too, so that a long suspend does not sweep away what open windows have yet to note.
  constexpr std::size_t fewest = 1000;
  while (recent_.size() > fewest && recent_.front().end < recent_.back().start - kept) {
    dropped_.joules += recent_.front().joules;
    dropped_.covered += recent_.front().length();
    recent_.pop_front();
  }
}

Segments History::between(Nanos from, Nanos to, Nanos needed) const {
  Segments segments(std::ranges::upper_bound(recent_, from, {}, &Segment::end),
                    std::ranges::lower_bound(recent_, std::max(from, to), {}, &Segment::start));
  if (settled_until() < needed) EnergyCurve(curve_).finish(needed, segments);
  return segments;
}

History::Cumulative History::until(Nanos time) const {
  Cumulative sum = dropped_;
  for (const Segment& segment : between(0ns, time, time)) {
    const Segment part = segment.within(segment.start, time);
    sum.joules += part.joules;
    sum.covered += part.length();
  }
  return sum;
}

}  // namespace joulemark::detail
