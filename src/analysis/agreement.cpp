#include "analysis/agreement.h"

#include <cmath>

namespace joulemark::detail::inline analysis_folder {
namespace {

constexpr Nanos long_enough = 450ms;

/// A sound counter and sound readings have been seen to differ by this much.
bool alike(Watts one, Watts other) { return std::abs((one - other).value) < 0.04 * other.value; }

}  // namespace

void Agreement::add(Basis basis, const Segments& segments) {
  if (seen_) return;
  for (const Segment& segment : segments) {
    if (basis == Basis::power) add_reading(segment);
    // Where readings stand in for the counter, they would agree with themselves.
    if (basis == Basis::counter && segment.method == Method::counter) add_count(segment);
  }
}

void Agreement::add_reading(const Segment& segment) {
  if (!steady_.empty()) {
    Steady& last = steady_.back();
    if (segment.start == last.end && alike(segment.reading, last.watts)) {
      last.end = segment.end;
      return;
    }
    if (last.end - last.start < long_enough) steady_.pop_back();
    if (steady_.size() > 20) steady_.erase(steady_.begin());
  }
  steady_.push_back({segment.end, segment.end, segment.reading});
}

void Agreement::add_count(const Segment& segment) {
  for (Steady& steady : steady_) {
    // The reading that goes with a count may come just after it.
    if (segment.start < steady.start || segment.end > steady.end + 50ms) continue;
    steady.counted += segment.joules;
    steady.covered += segment.length();
    seen_ = seen_ ||
            (steady.covered >= long_enough && alike(steady.counted / steady.covered, steady.watts));
  }
}

}  // namespace joulemark::detail::inline analysis_folder
