#include "analysis/counter_increments.h"

namespace joulemark::detail::inline analysis_folder {

namespace {

/// A counter that has been moving all along has frozen if it stands still for longer.
constexpr Nanos longest_rest = 250ms;

}  // namespace

CounterIncrements::CounterIncrements(const Channel& channel, const DeviceInfo& device,
                                     Nanos run_begin)
    : scale_(channel.scale),
      range_(channel.range),
      period_(channel.period),
      stepped_(channel.stepped()),
      ceiling_(device.most_watts()),
      may_rest_(is_part(device.id)),
      run_begin_(run_begin) {}

/// A fast counter's reading within one update of the run's edge is its reading at the edge.
Nanos CounterIncrements::snapped(Nanos time) const {
  if (stepped_) return time;
  if (time < run_begin_ && time >= run_begin_ - period_) return run_begin_;
  if (time > run_end_ && time <= run_end_ + period_ && last_read_ < run_end_) return run_end_;
  return time;
}

std::optional<Joules> CounterIncrements::increase(const Anchor& anchor, std::int64_t value,
                                                  Nanos time, Incidents& incidents) {
  if (range_ > 0 && ceiling_ * (time - last_read_) >= Joules{range_ * scale_}) return std::nullopt;
  // For an update that comes late. One that has been keeping up can be only a little behind.
  const Joules allowance = lively_increments_ < 3
                               ? ceiling_ * 1s
                               : std::clamp(recent_power_ * 4, ceiling_ * 0.25, ceiling_) *
                                     (std::max(last_length_, 2 * period_) + 50ms);
  if (value > anchor.value) {
    const auto raw = static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(anchor.value);
    const Joules joules{static_cast<double>(raw) * scale_};
    excess_ = std::max(excess_ + joules - ceiling_ * (time - anchor.time), Joules{});
    if (excess_ <= allowance) return joules;
    excess_ = allowance;
    ++incidents.rejected;
    return std::nullopt;
  }
  const Joules wrapped{(range_ - static_cast<double>(anchor.value) + static_cast<double>(value)) *
                       scale_};
  if (static_cast<double>(anchor.value) <= range_ && wrapped >= Joules{} &&
      wrapped <= ceiling_ * (time - anchor.time) + allowance) {
    return wrapped;
  }
  ++incidents.resets;
  return std::nullopt;
}

void CounterIncrements::add(const Sample& sample, Segments& out, Incidents& incidents) {
  if (sample.outcome == Outcome::lost) finish(out, incidents);
  if (sample.outcome != Outcome::ok) return;
  const Nanos time = std::max(snapped(sample.time), last_read_);
  const std::optional<Anchor> anchor = anchor_;
  if (!anchor) {
    anchor_ = {sample.value, time};
  } else if (sample.value == anchor->value) {
    // What a fast counter has yet to count came after this reading, and so not before the run.
    if (!stepped_ && anchor->time < run_begin_)
      anchor_ = {anchor->value, std::min(time, run_begin_), anchor->first};
  } else if (const auto joules = increase(*anchor, sample.value, time, incidents)) {
    // A slow sensor updated at some time since the last reading, and within its last period.
    const Nanos slack = stepped_ ? std::min(time - last_read_, period_) / 2 : 0ns;
    const Segment increment{anchor->time, time - slack, *joules, Method::counter, slack};
    incidents.moved = true;
    incidents.longest_stall = std::max(incidents.longest_stall, last_read_ - anchor->time);
    // Two readings at one time: the next step takes this energy along.
    if (increment.length() <= 0ns) return;
    const bool first = anchor->first;
    release_first(&increment, out);
    if (stepped_ && first) {
      first_increment_ = increment;
    } else if (!froze(increment)) {
      out.push_back(increment);
    }
    const bool lively = last_read_ - increment.start < longest_rest + 2 * period_;
    lively_increments_ = lively ? std::min(lively_increments_ + 1, 100) : 0;
    if (lively) recent_power_ = recent_power_ * 0.8 + increment.joules / increment.length() * 0.2;
    last_length_ = increment.length();
    anchor_ = {sample.value, increment.end, false};
  } else {
    incidents.moved = true;
    release_first(nullptr, out);
    anchor_ = {sample.value, time};
  }
  const bool first_after_end = time >= run_end_ && last_read_ < run_end_;
  last_read_ = time;
  if (first_after_end) close_standstill(out, incidents);
}

/// Whether a counter that had been moving all along stood still, and did not make up for it.
bool CounterIncrements::froze(const Segment& increment) const {
  return !may_rest_ && lively_increments_ >= 10 &&
         last_read_ - increment.start >= longest_rest + 2 * period_ &&
         increment.joules < recent_power_ * 0.2 * increment.length();
}

/// The first reading was already stale, so the first step began before it.
void CounterIncrements::release_first(const Segment* second, Segments& out) {
  if (!first_increment_) return;
  Nanos period = period_;
  if (second != nullptr && 2 * second->slack < period_ && second->length() < 1s &&
      abs(second->length() - period_) > second->slack + first_increment_->slack) {
    period = second->length();  // This sensor's period is not the usual one.
  }
  first_increment_->start = std::min(first_increment_->start, first_increment_->end - period);
  out.push_back(*first_increment_);
  first_increment_.reset();
}

/// A fast counter that is known to work, and has briefly stood still, has counted nothing.
void CounterIncrements::close_standstill(Segments& out, const Incidents& incidents) {
  if (!anchor_ || stepped_ || !incidents.moved) return;
  const Segment rest{anchor_->time, last_read_};
  if (rest.length() <= 0ns || froze(rest) || (rest.length() >= stall && !may_rest_)) return;
  out.push_back(rest);
  anchor_->time = last_read_;
}

void CounterIncrements::finish(Segments& out, const Incidents& incidents) {
  release_first(nullptr, out);
  close_standstill(out, incidents);
  anchor_.reset();
}

}  // namespace joulemark::detail::inline analysis_folder
