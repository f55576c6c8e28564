#include "meter/history.h"

namespace joulemark::detail::inline meter_folder {

void History::count(const Segment& segment, Nanos until, Cumulative& sum) const {
  const Segment part = segment.within(segment.start, until);
  if (part.length() == 0ns) return;
  sum.joules += part.joules;
  sum.covered += part.length();
  const double hole = traits_.hole_error(segment).value;
  sum.variance += hole * hole * (Seconds(part.length()) / segment.length());
  sum.step = segment.length();
}

void History::add(const Channel& channel, const Sample& sample) {
  curve_.add(channel, sample, scratch_);
  if (scratch_.empty()) return;
  for (const Segment& segment : scratch_) {
    recent_.push_back(segment);
    count(segment, segment.end, sums_.emplace_back(sums_.back()));
  }
  scratch_.clear();
  // By count too, so that a long suspend does not sweep away what open windows have yet to note.
  constexpr std::size_t fewest = 1000;
  while (recent_.size() > fewest && recent_.front().end < recent_.back().start - kept) {
    sums_.pop_front();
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
  const auto begun = std::ranges::lower_bound(recent_, time, {}, &Segment::start) - recent_.begin();
  Cumulative sum = sums_[std::max<std::ptrdiff_t>(begun - 1, 0)];
  const Segments segments = between(begun > 0 ? recent_[begun - 1].start : 0ns, time, time);
  for (const Segment& segment : segments) count(segment, time, sum);
  // What a long average has yet to show.
  if (!segments.empty()) sum.joules += segments.back().reading * traits_.trail;
  return sum;
}

}  // namespace joulemark::detail::inline meter_folder
