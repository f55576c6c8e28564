#include "regions/device_fit.h"

#include <cmath>

namespace joulemark::detail::inline regions_folder {
namespace {

/// In updates of the sensor.
constexpr int block_length = 400;
constexpr int margin_length = 25;

}  // namespace

DeviceFit::DeviceFit(const Timeline& timeline, Calibrator& calibrator, Nanos from, Nanos to,
                     std::optional<CallReservoir::Pass> calls)
    : timeline_(timeline),
      calibrator_(calibrator),
      crowd_(timeline),
      from_(from),
      to_(to),
      period_(traits().pace()),
      margin_(margin_length * traits().pace() + traits().longest_averaging()),
      calls_(std::move(calls)) {}

void DeviceFit::add(const Segment& segment) {
  if (!buffer_.empty() && segment.start != buffer_.back().end) {
    fit_until(buffer_.back().end);
    buffer_.clear();
  }
  if (buffer_.empty()) done_ = segment.start;
  buffer_.push_back(segment);
  if (traits().cumulative) book_hole(segment);
  // Waiting for half a block more keeps the last one from being too short to say anything.
  const Nanos block = block_length * traits().pace();
  if (segment.end - done_ < block + std::max(block / 2, margin_)) return;
  fit_until(std::max(done_ + block, segment.start - block / 2 - margin_));
  std::erase_if(buffer_, [&](const Segment& old) { return old.end < done_ - margin_; });
}

void DeviceFit::fit_until(Nanos until) {
  const Nanos from = std::max(std::exchange(done_, until), from_);
  const Nanos to = std::min(until, to_);
  if (from >= to) return;
  // Power readings trail the power and may be missing, so even one long region needs a fit.
  const auto only = traits().cumulative ? timeline_.only_state(from, to)
                                        : timeline_.only_state(from - margin_, to + margin_);
  if (traits().constant || (only && (traits().cumulative || *only == 0))) {
    split_by_time(from, to);
  } else {
    fit_block(from, to);
  }
}

void DeviceFit::split_by_time(Nanos from, Nanos to) {
  std::unordered_map<StateId, std::pair<Joules, Seconds>> sums;
  std::size_t cursor = 0;
  for (const Segment& segment : buffer_) {
    const Segment part = segment.within(from, to);
    Nanos start = part.start;
    timeline_.walk(part.start, part.end, cursor, [&](StateId state, Nanos length) {
      const Joules joules = part.joules * (Seconds(length) / part.length());
      if (state == crowd_state) crowd_.add(start, start + length, joules);
      start += length;
      sums[state].first += joules;
      sums[state].second += length;
    });
  }
  for (const auto& [state, sum] : sums) book(state, sum.first, sum.second);
  book_crowds();
  book_calls(from, to, [&](Nanos start, Nanos end) {
    Joules joules;
    for (auto segment = std::ranges::upper_bound(buffer_, start, {}, &Segment::end);
         segment != buffer_.end() && segment->start < end; ++segment) {
      joules += segment->within(start, end).joules;
    }
    return joules;
  });
}

void DeviceFit::fit_block(Nanos from, Nanos to) {
  const auto beyond = std::ranges::upper_bound(buffer_, to + margin_, {}, &Segment::start);
  const StretchFit fit({buffer_.begin(), beyond}, timeline_, calibrator_);
  period_ = fit.series().period;
  froze_ = froze_ || fit.series().froze;

  const Cells& cells = fit.cells();
  std::unordered_map<PathId, Presence> presences;
  struct RoleSum {
    Joules joules;
    double seconds = 0;
    std::vector<Presence*> open;
  };
  std::vector<RoleSum> sums(cells.roles.size());
  fit.for_each_cell(fit.interval(from, to), [&](std::size_t cell, Interval part, double joules) {
    if (cells.role(cell).state == crowd_state) sweep_crowd(fit, part);
    RoleSum& sum = sums[cells.role_of[cell]];
    if (sum.seconds == 0) {
      timeline_.open_paths(cells.role(cell).state, paths_);
      for (const PathId path : paths_) sum.open.push_back(&presences[path]);
    }
    sum.joules.value += joules;
    sum.seconds += part.length();
    for (Presence* presence : sum.open) {
      std::vector<Interval>& intervals = presence->intervals;
      if (intervals.empty() || intervals.back().end != part.start) intervals.push_back(part);
      intervals.back().end = part.end;
    }
  });
  for (std::size_t role = 0; role < sums.size(); ++role) {
    book(cells.roles[role].state, sums[role].joules, Seconds(sums[role].seconds));
    for (Presence* presence : sums[role].open) {
      presence->joules += sums[role].joules;
      presence->seconds += sums[role].seconds;
    }
  }
  book_calls(from, to,
             [&](Nanos start, Nanos end) { return fit.joules(fit.interval(start, end)); });
  add_crowds(fit, presences);
  book_errors(fit, presences);
}

void DeviceFit::sweep_crowd(const StretchFit& fit, Interval part) {
  const Nanos end = fit.series().from + nanos(Seconds(part.end));
  for (Nanos start = fit.series().from + nanos(Seconds(part.start)); start < end;) {
    const Nanos next = std::min(end, start + std::max<Nanos>(period_ / 4, 1ms));
    crowd_.add(start, next, fit.joules(fit.interval(start, next)));
    start = next;
  }
}

std::unordered_map<PathId, CrowdSweep::Part> DeviceFit::book_crowds() {
  auto parts = crowd_.take();
  for (const auto& [path, part] : parts) {
    PathEnergy& energy = energies_[path];
    energy.joules += part.joules;
    energy.self += part.self;
    energy.covered += part.time;
  }
  return parts;
}

void DeviceFit::add_crowds(const StretchFit& fit, std::unordered_map<PathId, Presence>& presences) {
  for (const auto& [path, part] : book_crowds()) {
    Presence& presence = presences[path];
    presence.joules += part.joules;
    presence.seconds += seconds(part.time);
    std::vector<Interval> all = std::exchange(presence.intervals, {});
    for (const Extent& stretch : part.stretches)
      all.push_back(fit.interval(stretch.begin, stretch.end));
    std::ranges::sort(all, {}, &Interval::start);
    std::vector<Interval>& joined = presence.intervals;
    for (const Interval& interval : all) {
      if (joined.empty() || joined.back().end < interval.start - 3e-9) joined.push_back(interval);
      joined.back().end = std::max(joined.back().end, interval.end);
    }
    // The fit knows nothing of the regions within a crowd, so it cannot see how the power of one
    // differs from that around it within an update.
    double unseen = 0;
    for (const Interval& interval : joined) unseen += std::min(interval.length(), seconds(period_));
    energies_[path].error.bias +=
        fit.unknown_watts() / 4 * unseen * seconds(part.time) / presence.seconds;
  }
}

void DeviceFit::book_calls(Nanos from, Nanos to,
                           const std::function<Joules(Nanos, Nanos)>& joules) {
  if (calls_) calls_->book(from, to, joules);
  if (observer) observer(from, to, joules);
}

void DeviceFit::book(StateId state, Joules joules, Seconds time) {
  if (time <= 0s || state == crowd_state) return;
  for (const Timeline::Owner& owner : timeline_.owners(state))
    energies_[owner.path].self += joules * owner.share;
  timeline_.open_paths(state, paths_);
  for (const PathId path : paths_) {
    PathEnergy& energy = energies_[path];
    energy.joules += joules;
    energy.covered += time;
  }
}

/// The fit takes power readings that stand in for a counter to be as exact as the counter.
void DeviceFit::book_hole(const Segment& segment) {
  const Joules error = traits().hole_error(segment);
  if (error == Joules{}) return;
  std::unordered_map<PathId, double> parts;
  std::size_t cursor = 0;
  timeline_.walk(segment.start, segment.end, cursor, [&](StateId state, Nanos length) {
    timeline_.open_paths(state, paths_);
    for (const PathId path : paths_) parts[path] += Seconds(length) / segment.length();
  });
  for (const auto& [path, part] : parts)
    energies_[path].error.variance += std::pow(error.value * part, 2);
}

void DeviceFit::book_errors(const StretchFit& fit,
                            const std::unordered_map<PathId, Presence>& presences) {
  std::vector<std::pair<double, PathId>> ranked;
  for (const auto& [path, presence] : presences) ranked.emplace_back(presence.seconds, path);
  std::ranges::sort(ranked, std::greater{});
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    const Presence& presence = presences.at(ranked[rank].second);
    PathEnergy& energy = energies_[ranked[rank].second];
    // Each costs time, and the readings can hardly say much about this many.
    if (rank >= 2 * most_levels) {
      energy.error.bias += fit.unknown_watts() * presence.seconds;
      continue;
    }
    // A loop that goes on much as before has the same errors as before.
    Rates& rates = rates_[ranked[rank].second];
    const double joules = std::max(presence.joules.value, 1e-12);
    const bool familiar = !fit.searched() && presence.intervals.size() > 50 &&
                          joules < 2 * rates.joules.value && 2 * joules > rates.joules.value;
    if (!familiar || !fit.routine()) {
      const Uncertainty error = fit.uncertainty(presence.intervals);
      rates.uncertainty = error.times(1 / joules);
      if (!familiar) {
        rates.doubt =
            fit.doubt(presence.intervals, presence.joules, error.total()).times(1 / joules);
        rates.joules = presence.joules;
      }
    }
    energy.error += rates.uncertainty.with(rates.doubt).times(joules);
  }
}

std::unordered_map<PathId, PathEnergy> DeviceFit::finish(Joules measured) {
  if (!buffer_.empty()) fit_until(buffer_.back().end);
  Joules fitted;
  for (const auto& entry : energies_) fitted += entry.second.self;
  if (!traits().cumulative) {
    // The total comes from the readings as they are, lag and all. What that shifts across the run's
    // edges is no region's doing, so the unmarked rest takes as much of it as it plausibly can.
    Joules& rest = energies_[0].self;
    const Joules taken = std::clamp(measured - fitted, rest * -0.25, rest * 0.25);
    rest += taken;
    fitted += taken;
  }
  const double scale = fitted > Joules{} ? measured / fitted : 0;
  if (scale == 0) energies_[0].self = measured;
  if (calls_) calls_->finish(scale);
  for (auto& [path, energy] : energies_) {
    energy.error.bias = std::hypot(energy.error.bias, energy.joules.value * (scale - 1));
    energy.joules = energy.joules * scale;
    if (scale > 0 || path != 0) energy.self = energy.self * scale;
  }
  return std::move(energies_);
}

std::optional<Nanos> DeviceFit::averaging() const {
  if (traits().cumulative) return std::nullopt;
  if (const auto& timings = calibrator_.timings(); !timings.empty())
    return nanos(Seconds(timings.front().first.averaging));
  if (traits().averagings.size() > 1) return std::nullopt;
  return traits().longest_averaging();
}

}  // namespace joulemark::detail::inline regions_folder
