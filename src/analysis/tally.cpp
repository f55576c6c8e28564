#include "analysis/tally.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

constexpr double idle_below_percent = 5;
/// Status readings later than this after a run's end tell of what followed it.
constexpr Nanos status_grace = 150ms;

void accumulate(Segments& segments, const DeviceTally& device, Nanos to, CurveTotals& totals) {
  const bool idle = device.status[Quantity::utilization].latest.value_or(100) < idle_below_percent;
  for (const Segment& segment : segments) {
    const Segment part = segment.within(device.from, to);
    if (part.length() <= 0ns) continue;
    totals.joules += part.joules;
    totals.covered += part.length();
    if (idle) {
      totals.idle_joules += part.joules;
      totals.idle += part.length();
    }
    if (part.method == Method::power) {
      totals.from_power += part.length();
      const Watts before = segment.first_reading();
      totals.lowest = std::min({totals.lowest, before, part.reading});
      totals.highest = std::max({totals.highest, before, part.reading});
      ++totals.readings;
      const bool same = std::exchange(totals.latest, part.reading) == part.reading;
      totals.still = same ? totals.still + part.length() : 0ns;
      totals.longest_still = std::max(totals.longest_still, totals.still);
    }
    totals.first = std::min(totals.first, part.start);
    totals.last = part.end;
  }
  segments.clear();
}

}  // namespace

const CurveTotals* DeviceTally::curve(Basis basis) const {
  const auto found = std::ranges::find(curves, basis, &CurveTotals::basis);
  return found != curves.end() && found->covered > 0ns ? &*found : nullptr;
}

Spent DeviceTally::since(const DeviceTally& earlier, Basis basis) const {
  const auto spent = [&](const DeviceTally& tally) {
    const CurveTotals* totals = tally.curve(basis);
    return totals != nullptr ? Spent{totals->joules, totals->covered} : Spent{};
  };
  const Spent before = spent(earlier);
  const Spent after = spent(*this);
  return {std::max(after.joules - before.joules, Joules{}), after.covered - before.covered};
}

Tally::Tally(const Header& header, const std::vector<CountedFrom>& from)
    : header_(header),
      totals_{.end = header.begin},
      curves_(header.devices.size()),
      splits_(curves_.size()) {
  for (std::size_t device = 0; device < header.devices.size(); ++device) {
    DeviceTally& tally = totals_.devices.emplace_back();
    const CountedFrom start = from.empty() ? CountedFrom{header.begin, header.begin} : from[device];
    tally.from = start.energy;
    for (const Basis basis : all_bases) {
      if (!EnergyCurve::possible(header, device, basis)) continue;
      curves_[device].emplace_back(header, device, basis);
      tally.curves.push_back({.basis = basis});
      if (header.channel(device, Quantity::all_time) != nullptr)
        splits_[device].emplace_back(header, device, basis, start.energy, start.job);
    }
  }
}

void Tally::samples(std::span<const Sample> batch) {
  const Nanos to = end_.value_or(latest_time);
  for (const Sample& sample : batch) {
    const Channel& channel = header_.channels[sample.channel];
    DeviceTally& device = totals_.devices[channel.device];
    totals_.end = std::max(totals_.end, sample.time);
    std::vector<ShareSplit>& splits = splits_[channel.device];
    if (tells_share(channel.quantity)) {
      for (ShareSplit& split : splits) split.add(channel, sample);
      continue;
    }
    if (sample.time <= to + status_grace && is_status(header_, channel)) {
      device.status.add(channel, sample);
    }
    std::vector<EnergyCurve>& curves = curves_[channel.device];
    for (std::size_t i = 0; i < curves.size(); ++i) {
      curves[i].add(channel, sample, scratch_);
      if (scratch_.empty()) continue;
      if (!splits.empty()) splits[i].add(scratch_, to);
      device.agreement.add(curves[i].basis(), scratch_);
      accumulate(scratch_, device, to, device.curves[i]);
    }
  }
}

void Tally::fault(const Fault& fault) {
  const Channel& channel = header_.channels[fault.channel];
  DeviceTally& device = totals_.devices[channel.device];
  if (fault.kind != Fault::Kind::failure) {
    if (device.counter.kind != Fault::Kind::spoiled) device.counter = fault;
    return;
  }
  std::string& first = tells_share(channel.quantity) ? device.share_fault : device.fault;
  const bool matters = tells_share(channel.quantity) || tells_energy(channel.quantity) ||
                       header_.devices[channel.device].model;
  if (matters && first.empty()) first = fault.message;
}

void Tally::end(const Ending& ending) {
  end_ = ending.time;
  totals_.exit_status = ending.exit_status;
  for (auto& curves : curves_) {
    for (EnergyCurve& curve : curves) curve.end_at(ending.time);
  }
}

RunTally Tally::result() const {
  RunTally result = totals_;
  result.end = end_.value_or(totals_.end);
  Segments rest;
  for (std::size_t device = 0; device < curves_.size(); ++device) {
    DeviceTally& tally = result.devices[device];
    for (std::size_t i = 0; i < tally.curves.size(); ++i) {
      EnergyCurve curve = curves_[device][i];
      curve.finish(result.end, rest);
      if (!splits_[device].empty()) {
        ShareSplit split = splits_[device][i];
        split.add(rest, result.end);
        tally.curves[i].share = split.finish(result.end);
      }
      tally.agreement.add(curve.basis(), rest);
      accumulate(rest, tally, result.end, tally.curves[i]);
      tally.curves[i].incidents = curve.incidents();
    }
  }
  return result;
}

}  // namespace joulemark::detail::inline analysis_folder
