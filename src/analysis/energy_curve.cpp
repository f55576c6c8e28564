#include "analysis/energy_curve.h"

#include <cmath>

namespace joulemark::detail::inline analysis_folder {
namespace {

/// A constant model needs only the times of readings, so any channel will do.
const Channel* usage_channel(const Header& header, std::size_t device) {
  for (const Quantity quantity :
       {Quantity::busy_time, Quantity::memory, Quantity::energy, Quantity::power}) {
    if (const Channel* channel = header.channel(device, quantity)) return channel;
  }
  return nullptr;
}

}  // namespace

bool EnergyCurve::possible(const Header& header, std::size_t device, Basis basis) {
  if (basis == Basis::estimate) {
    return header.devices[device].model && usage_channel(header, device) != nullptr;
  }
  return header.channel(device, quantity_of(basis)) != nullptr;
}

EnergyCurve::EnergyCurve(const Header& header, std::size_t device, Basis basis, Purpose purpose)
    : basis_(basis),
      stated_(header.devices[device].stated.has_value()),
      bridges_false_readings_(header.imported()),
      ceiling_(header.devices[device].most_watts()),
      longest_silence_(std::max<Nanos>({5 * header.interval, 3s, header.longest_step})),
      power_(basis == Basis::backup_power ? Quantity::backup_power : Quantity::power) {
  incidents_.moved = stated_;
  const Channel* channel = header.channel(device, quantity_of(basis));
  if (basis == Basis::counter && !stated_) {
    filter_.emplace(*channel);
    counter_.emplace(*channel, header.devices[device], header.begin);
  }
  if (method_of(basis) == Method::power && purpose == Purpose::totals && !header.imported())
    earlier_ = channel->trail();
  if (const auto& model = header.devices[device].model; model && basis == Basis::estimate) {
    idle_ = model->idle;
    full_ = model->full;
    bend_ = model->bend;
    usage_ = usage_channel(header, device)->quantity;
  }
}

void EnergyCurve::add(const Channel& channel, const Sample& sample, Segments& out) {
  if (stated_) {
    add_stated(channel, sample, out);
  } else if (basis_ == Basis::estimate) {
    if (channel.quantity == usage_) add_usage(channel, sample, out);
  } else if (channel.quantity == Quantity::utilization) {
    const double percent = static_cast<double>(sample.value) * channel.scale;
    busy_.reset();
    if (sample.outcome == Outcome::ok)
      busy_ = static_cast<float>(std::clamp(percent / 100, 0., 1.));
  } else if (channel.quantity == power_) {
    add_power(channel, sample, out);
  } else if (channel.quantity == Quantity::energy && counter_ && filter_) {
    const auto count = [&](const Sample& settled) {
      counter_->add(settled, increments_, incidents_);
    };
    if (filter_->add(sample, count)) ++incidents_.rejected;
    if (!increments_.empty()) merge_increments(out);
  }
}

void EnergyCurve::add_power(const Channel& channel, const Sample& sample, Segments& out) {
  const Watts watts{static_cast<double>(sample.value) * channel.scale};
  // No GPU works on less than a watt.
  const bool possible = watts >= Watts{busy_ >= 0.2F ? 1.0 : 0.0} && watts <= ceiling_;
  if (sample.outcome == Outcome::ok && !possible) ++incidents_.rejected;
  const bool usable = sample.outcome == Outcome::ok && possible;
  if (sample.outcome == Outcome::ok && !possible && bridges_false_readings_) return;
  if (!usable || (previous_ && sample.time - previous_->time > longest_silence_)) end_readings(out);
  if (!usable) return;
  const auto before = std::exchange(previous_, Point{sample.time, watts.value});
  if (!before) readings_since_ = sample.time;
  if (!before || sample.time <= before->time) return;

  const Joules joules = (Watts{before->value} + watts) * 0.5 * (sample.time - before->time);
  const Segment trapezoid{
      before->time - earlier_, sample.time - earlier_, joules, Method::power, 0ns, watts, busy_};
  if (!counter_) {
    if (trapezoid.end > readings_since_)
      out.push_back(trapezoid.within(readings_since_, trapezoid.end));
    return;
  }
  reserve_.push_back(trapezoid);
  // Stop waiting for a counter that has been silent this long.
  const Nanos patience = 10s + longest_silence_;
  if (sample.time - reserve_.front().start > patience) bridge_until(reserve_.front().end, out);
}

/// The last reading stands for the time that moving it has left open.
void EnergyCurve::end_readings(Segments& out) {
  const auto last = std::exchange(previous_, std::nullopt);
  if (!last) return;
  const Nanos start = std::max(last->time - earlier_, readings_since_);
  const Watts watts{last->value};
  if (start < last->time)
    out.push_back(
        {start, last->time, watts * (last->time - start), Method::power, 0ns, watts, busy_});
}

void EnergyCurve::add_usage(const Channel& channel, const Sample& sample, Segments& out) {
  if (sample.outcome == Outcome::lost) previous_.reset();
  if (sample.outcome != Outcome::ok || (previous_ && sample.time <= previous_->time)) return;
  const double total = static_cast<double>(sample.value) * channel.scale;
  const auto before = std::exchange(previous_, Point{sample.time, total});
  if (!before) return;
  const Seconds length = sample.time - before->time;
  double busy = 0;
  if (usage_ == Quantity::busy_time) {
    // The kernel counts in ticks of 10 ms, so a short stretch can seem more than full.
    const double counted = std::max(total - before->value, 0.0) + busy_carried_;
    busy = std::min(counted, length.count());
    busy_carried_ = std::min(counted - busy, 0.02);
  }
  const Watts watts = idle_ + (full_ - idle_) * std::pow(busy / length.count(), bend_);
  out.push_back({before->time, sample.time, watts * length, Method::estimate});
}

void EnergyCurve::add_stated(const Channel& channel, const Sample& sample, Segments& out) {
  const auto before = std::exchange(previous_, Point{sample.time});
  if (!before || sample.outcome != Outcome::ok) return;
  out.push_back({before->time, sample.time, {static_cast<double>(sample.value) * channel.scale}});
}

/// Whether the counter stood still and then went on without catching up.
bool EnergyCurve::stalled(const Segment& increment) const {
  if (increment.length() < 250ms || incidents_.longest_stall < 150ms) return false;
  // Part of it has been bridged already, so only power readings can tell what is left.
  if (emitted_until_ > increment.start + 500ms) return true;
  Joules integrated;
  int readings = 0;
  for (const Segment& piece : reserve_) {
    integrated += piece.within(increment.start, increment.end).joules;
    ++readings;
  }
  // A few readings far apart can miss most of what happened, and prove nothing.
  return readings >= 4 && increment.joules < integrated * 0.5;
}

void EnergyCurve::merge_increments(Segments& out) {
  for (const Segment& increment : increments_) {
    if (!reserve_.empty() && stalled(increment)) {
      bridge_until(increment.end, out);
      continue;
    }
    bridge_until(increment.start, out);
    const Segment rest = increment.within(emitted_until_, increment.end);
    if (rest.length() > 0ns) out.emplace_back(rest).busy = busy_;
    emitted_until_ = std::max(emitted_until_, increment.end);
    while (!reserve_.empty() && reserve_.front().end <= emitted_until_) reserve_.pop_front();
  }
  increments_.clear();
}

void EnergyCurve::bridge_until(Nanos time, Segments& out) {
  while (!reserve_.empty() && reserve_.front().start < time) {
    const Segment piece = reserve_.front().within(emitted_until_, time);
    if (piece.length() > 0ns) {
      out.push_back(piece);
      emitted_until_ = piece.end;
    }
    if (reserve_.front().end > time) break;
    reserve_.pop_front();
  }
}

void EnergyCurve::end_at(Nanos run_end) {
  if (counter_) counter_->end_at(run_end);
}

void EnergyCurve::finish(Nanos run_end, Segments& out) {
  // A constant model holds to the end of a run that was cut between two of its rare readings.
  if (basis_ == Basis::estimate && usage_ != Quantity::busy_time && previous_ &&
      previous_->time < run_end) {
    out.push_back(
        {previous_->time, run_end, idle_ * (run_end - previous_->time), Method::estimate});
  }
  if (earlier_ > 0ns) end_readings(out);
  if (!counter_ || !filter_) return;
  filter_->release([&](const Sample& held) { counter_->add(held, increments_, incidents_); });
  counter_->finish(increments_, incidents_);
  merge_increments(out);
  bridge_until(Nanos::max(), out);
}

}  // namespace joulemark::detail::inline analysis_folder
