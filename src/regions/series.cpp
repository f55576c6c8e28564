#include "regions/series.h"

#include <cmath>

#include "base/quantile.h"

namespace joulemark::detail {
namespace {

constexpr Nanos usual_period = 100ms;

/// An update that happened between two readings. Times are in seconds from the series' start.
struct Change {
  double earliest = 0;
  double latest = 0;
  double tick = 0;   ///< Its number on the grid.
  double doubt = 0;  ///< What is left of its slack once it is placed there.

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
    if (const auto period = fit_grid(changes, candidate)) return period;
  }
  return std::nullopt;
}

/// Each change's time, from where its neighbors' brackets overlap once they are moved onto it.
std::vector<double> place_on_grid(std::vector<Change>& changes, double period, Series& series) {
  constexpr std::size_t reach = 15;
  std::vector<double> times;
  std::vector<double> doubts;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Change& own = changes[i];
    double earliest = own.earliest;
    double latest = own.latest;
    for (std::size_t j = i - std::min(i, reach); j < std::min(changes.size(), i + reach + 1); ++j) {
      const double ticks = own.tick - changes[j].tick;
      const double low = changes[j].earliest + ticks * period;
      const double high = changes[j].latest + ticks * period;
      // One that misses this bracket altogether belongs to a grid that has since slipped.
      if (std::abs(ticks) > 3 * reach || low > own.latest || high < own.earliest) continue;
      earliest = std::max(earliest, low);
      latest = std::min(latest, high);
    }
    times.push_back((earliest + latest) / 2);
    doubts.push_back(changes[i].doubt = std::abs(latest - earliest) / 2);
  }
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
  for (const Segment& step : steps) {
    const Nanos end = step.end - series.from;
    if (step.slack > 0ns) changes.push_back({seconds(end - step.slack), seconds(end + step.slack)});
  }
  const auto period = changes.empty() ? std::nullopt : find_grid(changes, traits);
  const auto times = period ? place_on_grid(changes, *period, series) : std::vector<double>{};
  Nanos start = series.from;
  std::size_t change = 0;
  for (const Segment& step : steps) {
    const bool placed = period && step.slack > 0ns;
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

void fill_grid(std::vector<Change>& changes, const std::vector<double>& values, double period,
               Series& series) {
  const std::vector<double> times = place_on_grid(changes, period, series);
  const auto add = [&](double time, double watts) {
    const Nanos at = series.from + nanos(Seconds(time));
    if (series.updates.empty() || at > series.updates.back().end)
      series.updates.push_back({at, at, watts});
  };
  for (auto back = static_cast<int>(std::ceil(times.front() / period)); back > 0; --back) {
    add(times.front() - back * period, values.front());
  }
  for (std::size_t i = 0; i < times.size(); ++i) {
    const bool last = i + 1 == times.size();
    const double ticks =
        last ? std::floor((seconds(series.to - series.from) - times[i]) / period) + 1
             : changes[i + 1].tick - changes[i].tick;
    const double step = last ? period : (times[i + 1] - times[i]) / ticks;
    for (int tick = 0; tick < ticks; ++tick) add(times[i] + tick * step, values[i + 1]);
  }
}

void recover_readings(std::span<const Segment> segments, const SensorTraits& traits,
                      Series& series) {
  // The first reading ends no segment, but the first trapezoid gives it away.
  const Segment& first = segments.front();
  std::vector<double> values{
      std::max(0.0, 2 * (first.joules / first.length()).value - first.reading.value)};
  std::vector<Change> changes;
  for (const Segment& segment : segments) {
    if (std::abs(segment.reading.value - values.back()) < 1e-7 * (1 + values.back())) continue;
    changes.push_back({seconds(segment.start - series.from), seconds(segment.end - series.from)});
    values.push_back(segment.reading.value);
  }
  if (const auto period = changes.empty() ? std::nullopt : find_grid(changes, traits)) {
    fill_grid(changes, values, *period, series);
    return;
  }
  // Each reading is then a fresh one, of an age of up to a period.
  const Nanos period = traits.period > 0ns ? traits.period : usual_period;
  series.doubt = std::min(period, traits.interval) / 2;
  const Nanos spacing = changes.size() * 2 < segments.size() ? period * 9 / 10 : 9ms;
  series.updates.push_back(
      {series.from - series.doubt, series.from - series.doubt, values.front()});
  for (const Segment& segment : segments) {
    const Nanos time = segment.end - series.doubt;
    if (time - series.updates.back().end >= spacing)
      series.updates.push_back({time, time, segment.reading.value});
  }
  series.period = typical_length(series.updates, period);
}

}  // namespace

SensorTraits SensorTraits::of(const Header& header, std::size_t device, Method basis) {
  const DeviceInfo& info = header.devices[device];
  SensorTraits traits{.cumulative = basis != Method::power,
                      .interval = std::max<Nanos>(header.interval, 1us)};
  if (basis == Method::estimate && info.model) {
    traits.interval = busy_time_interval(header.interval);
    traits.swing = info.model->full - info.model->idle;
    traits.constant = traits.swing == Watts{};
    return traits;
  }
  const Channel& channel =
      *header.channel(device, traits.cumulative ? Quantity::energy : Quantity::power);
  traits.period = channel.period;
  traits.window = channel.window;
  traits.constant = info.stated.has_value();
  // A card that idles at 50 W may well run a kernel at 400.
  if (kind_of(info.id) == "gpu" && info.sensor != "jetson") traits.swing = {300};
  return traits;
}

Nanos SensorTraits::pace() const {
  return std::max({interval, period, !cumulative && period == 0ns ? usual_period : 0ns});
}

Series recover_updates(std::span<const Segment> segments, const SensorTraits& traits) {
  Series series{
      .cumulative = traits.cumulative, .from = segments.front().start, .to = segments.back().end};
  (traits.cumulative ? recover_steps : recover_readings)(segments, traits, series);
  for (const Update& update : series.updates) {
    series.mean_watts += update.watts / static_cast<double>(series.updates.size());
    series.peak_watts = std::max(series.peak_watts, update.watts);
  }
  return series;
}

}  // namespace joulemark::detail
