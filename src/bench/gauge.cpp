#include "bench/gauge.h"

#include "analysis/verdict.h"

namespace joulemark::detail {

Sink& Gauge::follow(const Header& header) {
  const std::lock_guard lock(mutex_);
  header_ = header;
  tally_ = std::make_unique<Tally>(header_);
  return *this;
}

void Gauge::samples(std::span<const Sample> batch) {
  const std::lock_guard lock(mutex_);
  tally_->samples(batch);
}

void Gauge::fault(const Fault& fault) {
  const std::lock_guard lock(mutex_);
  tally_->fault(fault);
}

Gauge::Level Gauge::level() const {
  const std::lock_guard lock(mutex_);
  const RunTally tally = tally_->result();
  Level level{now()};
  std::map<std::string, Level::Device> estimated;
  for (std::size_t index = 0; index < header_.devices.size(); ++index) {
    const DeviceInfo& info = header_.devices[index];
    const DeviceTally& device = tally.devices[index];
    if (kind_of(info.id) == "gpu") {
      level.gpu_memory += device.status[Quantity::memory].latest.value_or(0);
      level.gpu_utilization =
          std::max(level.gpu_utilization, device.status[Quantity::utilization].latest.value_or(0));
    }
    const Verdict verdict = judge(header_, tally, index, info.id);
    const auto& curve = verdict.curve;
    if (!info.in_total || !curve) continue;
    const CurveTotals* readings = verdict.has_readings ? device.curve(Basis::power) : &*curve;
    (curve->basis == Basis::estimate ? estimated : level.devices)[info.id] = {
        {curve->joules, curve->covered}, {readings->joules, readings->covered}};
  }
  level.measured = !level.devices.empty();
  if (!level.measured) level.devices = std::move(estimated);
  return level;
}

std::optional<Watts> Gauge::between(const Level& from, const Level& to, Source source) {
  std::optional<Watts> total;
  for (const auto& [id, device] : to.devices) {
    const Sum before = from.devices.contains(id) ? from.devices.at(id).*source : Sum{};
    const Sum& after = device.*source;
    if (after.covered <= before.covered) return std::nullopt;
    total =
        total.value_or(Watts{}) + (after.joules - before.joules) / (after.covered - before.covered);
  }
  return total;
}

}  // namespace joulemark::detail
