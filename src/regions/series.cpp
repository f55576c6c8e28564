#include "regions/series.h"

#include <cmath>

#include "base/quantile.h"
#include "regions/false_readings.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// An update that happened between two readings. Times are in seconds from the series' start.
struct Change {
  double earliest = 0;
  double latest = 0;
  std::size_t segment = 0;  ///< The one that it ends.
  double tick = 0;          ///< Its number on the grid.
  double doubt = 0;         ///< What is left of its slack once it is placed there.

  [[nodiscard]] double middle() const { return (earliest + latest) / 2; }
  [[nodiscard]] double slack() const { return (latest - earliest) / 2; }
};

/// Numbers the changes on a grid of about `period`, and returns the exact period if they fit one.
std::optional<double> fit_grid(std::vector<Change>& changes, double period) {
  constexpr double jitter = 0.003;
  // The period comes first from neighboring updates, whose count of steps cannot be mistaken.
  double span = 0;
  double steps = 0;
  for (std::size_t i = 1; i < changes.size(); ++i) {
    const double step = changes[i].middle() - changes[i - 1].middle();
    if (step > 3.5 * period) continue;
    span += step;
    steps += std::max(1.0, std::round(step / period));
  }
  if (steps >= 8) period = span / steps;

  std::size_t misfits = 0;
  double tick_sum = 0;
  double time_sum = changes.front().middle();
  for (std::size_t i = 1; i < changes.size(); ++i) {
    const double step = changes[i].middle() - changes[i - 1].middle();
    const double ticks = std::max(1.0, std::round(step / period));
    const double allowed = changes[i].slack() + changes[i - 1].slack() + jitter + 0.01 * step;
    if (std::abs(step - ticks * period) > allowed) ++misfits;
    tick_sum += changes[i].tick = changes[i - 1].tick + ticks;
    time_sum += changes[i].middle();
  }
  if (misfits * 8 > changes.size()) return std::nullopt;
  if (changes.size() < 3) return period;
  const auto count = static_cast<double>(changes.size());
  double covariance = 0;
  double variance = 0;
  for (const Change& change : changes) {
    const double tick = change.tick - tick_sum / count;
    covariance += tick * (change.middle() - time_sum / count);
    variance += tick * tick;
  }
  return covariance / variance;
}

/// The longest likely period that the changes fit, if the readings are frequent enough to show it.
/// Then it drops the changes that lie in holes, which could be any of several updates.
std::optional<double> find_grid(std::vector<Change>& changes, const SensorTraits& traits) {
  std::vector<double> steps;
  std::vector<double> widths;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    if (i > 0) steps.push_back(changes[i].middle() - changes[i - 1].middle());
    widths.push_back(2 * changes[i].slack());
  }
  const double expected = seconds(traits.period > 0ns ? traits.period : usual_period);
  std::vector<double> candidates{expected};
  if (steps.size() >= 8) {
    // A steady load changes rarely, so a long step is the period only if nearly all are that long.
    const double seen = quantile(steps, 0.3);
    const bool regular = quantile(steps, 0.8) < 1.3 * seen && seen <= 2;
    candidates.insert(regular && traits.period == 0ns ? candidates.begin() : candidates.end(),
                      seen);
  }
  for (const double candidate : candidates) {
    if (candidate < 1.3 * median(widths) || candidate < 0.005) continue;
    std::vector<Change> narrow = changes;
    std::erase_if(narrow,
                  [&](const Change& change) { return 2 * change.slack() > 0.9 * candidate; });
    if (const auto period = fit_grid(narrow, candidate)) {
      changes = std::move(narrow);
      return period;
    }
  }
  return std::nullopt;
}

/// Each change's time, if one even grid passes through all their brackets.
std::optional<std::vector<double>> place_evenly(std::vector<Change>& changes, double& period) {
  constexpr double resolution = 0.001;  // Of the times in a log.
  const auto overlap = [&](double step) {
    Change common{-HUGE_VAL, HUGE_VAL};
    for (const Change& change : changes) {
      common.earliest = std::max(common.earliest, change.earliest - change.tick * step);
      common.latest = std::min(common.latest, change.latest - change.tick * step);
    }
    return common;
  };
  if (changes.size() < 8) return std::nullopt;
  // The overlap is concave in the step, so cutting off thirds finds its peak.
  double low = period * (1 - 0.5 / changes.back().tick);
  double high = 2 * period - low;
  for (int round = 0; round < 20; ++round) {
    const double third = (high - low) / 3;
    if (overlap(low + third).slack() < overlap(high - third).slack()) {
      low += third;
    } else {
      high -= third;
    }
  }
  const Change common = overlap((low + high) / 2);
  if (2 * common.slack() < -std::min(resolution, period / 100)) return std::nullopt;
  period = (low + high) / 2;
  std::vector<double> times;
  for (Change& change : changes) {
    times.push_back(common.middle() + change.tick * period);
    change.doubt = std::abs(common.slack());
  }
  return times;
}

/// Each change's time, from where its neighbors' brackets overlap once they are moved onto it.
std::vector<double> place_by_neighbors(std::vector<Change>& changes, double period) {
  constexpr std::size_t reach = 15;
  std::vector<double> times;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    Change& change = changes[i];
    double earliest = change.earliest;
    double latest = change.latest;
    for (std::size_t j = i - std::min(i, reach); j < std::min(changes.size(), i + reach + 1); ++j) {
      const double ticks = change.tick - changes[j].tick;
      const double low = changes[j].earliest + ticks * period;
      const double high = changes[j].latest + ticks * period;
      // One that misses this bracket altogether belongs to a grid that has since slipped.
      if (std::abs(ticks) > 3 * reach || low > change.latest || high < change.earliest) continue;
      earliest = std::max(earliest, low);
      latest = std::min(latest, high);
    }
    times.push_back((earliest + latest) / 2);
    change.doubt = std::abs(latest - earliest) / 2;
  }
  return times;
}

std::vector<double> place_on_grid(std::vector<Change>& changes, double period, Series& series) {
  auto even = place_evenly(changes, period);
  std::vector<double> times = even ? std::move(*even) : place_by_neighbors(changes, period);
  std::vector<double> doubts(changes.size());
  std::ranges::transform(changes, doubts.begin(), &Change::doubt);
  series.on_grid = true;
  series.period = nanos(Seconds(period));
  series.doubt = nanos(Seconds(median(doubts)));
  return times;
}

Nanos typical_length(const std::vector<Update>& updates, Nanos otherwise) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < updates.size(); ++i)
    steps.push_back(seconds(updates[i].end - updates[i - 1].end));
  return steps.empty() ? otherwise : std::max<Nanos>(nanos(Seconds(median(steps))), 1us);
}

void recover_steps(std::span<const Segment> segments, const SensorTraits& traits, Series& series) {
  // Hurried readings of a fast counter are too close together to be told from its granularity.
  const Nanos shortest =
      traits.period > 5ms ? std::min(traits.period, traits.interval) / 4 : traits.interval / 2;
  Segments steps;
  for (const Segment& segment : segments) {
    if (steps.empty() || steps.back().length() >= shortest) {
      steps.push_back(segment);
      continue;
    }
    steps.back().end = segment.end;
    steps.back().joules += segment.joules;
    steps.back().slack = segment.slack;
  }
  std::vector<Change> changes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Nanos end = steps[i].end - series.from;
    if (steps[i].slack > 0ns)
      changes.push_back({seconds(end - steps[i].slack), seconds(end + steps[i].slack), i});
  }
  const auto period = changes.empty() ? std::nullopt : find_grid(changes, traits);
  const auto times = period ? place_on_grid(changes, *period, series) : std::vector<double>{};
  Nanos start = series.from;
  std::size_t change = 0;
  for (const Segment& step : steps) {
    const bool placed =
        period && change < changes.size() && changes[change].segment == series.updates.size();
    const double slack = placed ? changes[change].doubt : seconds(step.slack);
    Nanos end = placed ? series.from + nanos(Seconds(times[change++])) : step.end;
    end = std::max(end, start + 1ns);
    // The first step began at an update too.
    if (period && series.updates.empty() &&
        abs(end - start - series.period) <= 2 * step.slack + traits.interval / 2) {
      start = end - series.period;
    }
    series.updates.push_back({start, end, (step.joules / (end - start)).value, slack});
    start = end;
  }
  if (period) return;
  series.period = typical_length(series.updates, series.to - series.from);
  if (!changes.empty()) series.doubt = nanos(Seconds(changes[changes.size() / 2].slack()));
}

void find_bridges(std::span<const Segment> segments, Series& series) {
  for (const Segment& segment : segments) {
    if (segment.method != Method::power) continue;
    const Interval part{seconds(segment.start - series.from), seconds(segment.end - series.from)};
    if (series.bridges.empty() || series.bridges.back().end != part.start)
      series.bridges.push_back(part);
    series.bridges.back().end = part.end;
  }
}

void fill_grid(std::vector<Change>& changes, std::span<const Segment> segments, double first_watts,
               double period, Series& series) {
  const std::vector<double> times = place_on_grid(changes, period, series);
  const auto add = [&](double time, double watts) {
    const Nanos at = series.from + nanos(Seconds(time));
    if (series.updates.empty() || at > series.updates.back().end)
      series.updates.push_back({at, at, watts});
  };
  // An update that was not seen to change the value counts only if a reading came before the next.
  auto reading = segments.begin();
  const auto add_if_seen = [&](double time) {
    while (reading != segments.end() && seconds(reading->end - series.from) < time + period / 20)
      ++reading;
    if (reading != segments.end() && seconds(reading->end - series.from) < time + period)
      add(time, reading->reading.value);
  };
  const auto before = static_cast<int>(std::ceil(times.front() / period));
  if (before > 0) add(times.front() - before * period, first_watts);
  for (int back = before - 1; back > 0; --back) add_if_seen(times.front() - back * period);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const bool last = i + 1 == times.size();
    const double ticks =
        last ? std::floor((seconds(series.to - series.from) - times[i]) / period) + 1
             : changes[i + 1].tick - changes[i].tick;
    const double step = last ? period : (times[i + 1] - times[i]) / ticks;
    add(times[i], segments[changes[i].segment].reading.value);
    for (int tick = 1; tick < ticks; ++tick) add_if_seen(times[i] + tick * step);
  }
}

/// Updates much closer together than their averaging say the same, and cost its square in time.
void thin_out(Series& series, Nanos averaging) {
  const auto step = static_cast<std::size_t>(averaging / (12 * series.period));
  if (step < 2) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < series.updates.size(); i += step)
    series.updates[kept++] = series.updates[i];
  series.updates.resize(kept);
  series.period *= step;
}

/// Replaces very frequent updates by their means over 10 ms.
void merge_frequent(Series& series) {
  const auto step = static_cast<std::size_t>((10ms + series.period / 2) / series.period);
  if (step < 3 || series.updates.size() < step) return;
  std::vector<Update> merged;
  for (std::size_t end = step; end <= series.updates.size(); end += step) {
    Update& update = merged.emplace_back(series.updates[end - 1]);
    update.watts = 0;
    for (const Update& part : std::span(series.updates).subspan(end - step, step))
      update.watts += part.watts / static_cast<double>(step);
  }
  series.updates = std::move(merged);
  series.period *= step;
}

void recover_readings(std::span<const Segment> segments, const SensorTraits& traits,
                      Series& series) {
  // The first reading ends no segment, but the first trapezoid gives it away.
  const Segment& first = segments.front();
  const double first_watts = std::max(0.0, first.first_reading().value);
  std::vector<Change> changes;
  double watts = first_watts;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const Segment& segment = segments[i];
    if (std::abs(segment.reading.value - watts) < 1e-7 * (1 + watts)) continue;
    changes.push_back(
        {seconds(segment.start - series.from), seconds(segment.end - series.from), i});
    watts = segment.reading.value;
  }
  if (const auto period = changes.empty() ? std::nullopt : find_grid(changes, traits)) {
    fill_grid(changes, segments, first_watts, *period, series);
    return;
  }
  // Each reading is then a fresh one, of an age of up to a period.
  const Nanos period = traits.period > 0ns ? traits.period : usual_period;
  series.doubt = std::min(period, traits.interval) / 2;
  const Nanos spacing = changes.size() * 2 < segments.size() ? period * 9 / 10 : 9ms;
  series.updates.push_back({series.from - series.doubt, series.from - series.doubt, first_watts});
  for (const Segment& segment : segments) {
    const Nanos time = segment.end - series.doubt;
    if (time - series.updates.back().end >= spacing)
      series.updates.push_back({time, time, segment.reading.value});
  }
  series.period = typical_length(series.updates, period);
}

}  // namespace

bool Series::has_holes() const {
  for (std::size_t update = 1; update < updates.size(); ++update) {
    if (hole_before(update)) return true;
  }
  return false;
}

std::span<const Update> Series::between(Interval interval) const {
  const auto after = [&](double time) {
    return std::ranges::upper_bound(updates, from + nanos(Seconds(time)), {}, &Update::end);
  };
  return {after(interval.start), after(interval.end)};
}

Series recover_updates(std::span<const Segment> segments, const SensorTraits& traits) {
  Series series{
      .cumulative = traits.cumulative, .from = segments.front().start, .to = segments.back().end};
  if (traits.cumulative) {
    recover_steps(segments, traits, series);
    find_bridges(segments, series);
  } else {
    recover_readings(without_blips(segments), traits, series);
    series.noisy = traits.noisy || shows_noise(series.updates);
    series.froze = drop_frozen(series.updates, series.noisy) > 0;
    traits.averagings.size() == 1 ? thin_out(series, traits.longest_averaging())
                                  : merge_frequent(series);
  }
  auto segment = segments.begin();
  for (Update& update : series.updates) {
    // Utilization is itself an average over the last few updates.
    while (segment + 1 != segments.end() && segment->end < update.end + series.period) ++segment;
    update.busy = segment->busy;
    series.mean_watts += update.watts / static_cast<double>(series.updates.size());
    series.peak_watts = std::max(series.peak_watts, update.watts);
  }
  series.least_watts = std::ranges::min(series.updates, {}, &Update::watts).watts;
  if (!traits.cumulative) find_suspects(series.updates, 0.2 * series.mean_watts);
  return series;
}

}  // namespace joulemark::detail::inline regions_folder
