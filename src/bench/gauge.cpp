#include "bench/gauge.h"

#include "analysis/verdict.h"

namespace joulemark::detail::inline bench_folder {

Level Gauge::after(Nanos wait) const {
  sleep(wait);
  session.read_now();
  return level_of(session.header(), clock.time(), session.past_end(), left_out);
}

Level level_of(const Header& header, Nanos time, RunTally tally,
               const std::set<std::string>& left_out) {
  Level level{time, std::move(tally)};
  std::vector<Level::Device> estimated;
  for (std::size_t index = 0; index < header.devices.size(); ++index) {
    const DeviceInfo& info = header.devices[index];
    if (left_out.contains(info.id)) continue;
    const DeviceTally& device = level.tally.devices[index];
    if (kind_of(info.id) == "gpu") {
      level.gpu_memory += device.status[Quantity::memory].latest.value_or(0);
      level.gpu_utilization =
          std::max(level.gpu_utilization, device.status[Quantity::utilization].latest.value_or(0));
    }
    const Verdict verdict = judge(header, level.tally, index, info.id);
    if (!info.in_total || !verdict.curve) continue;
    const Basis basis = verdict.curve->basis;
    (basis == Basis::estimate ? estimated : level.devices)
        .push_back({index, basis, verdict.has_readings ? Basis::power : basis});
  }
  level.measured = !level.devices.empty();
  if (!level.measured) level.devices = std::move(estimated);
  return level;
}

std::optional<Watts> Level::watts_since(const RunTally& earlier, Basis Device::* basis) const {
  std::optional<Watts> total;
  for (const Device& device : devices) {
    const auto watts =
        tally.devices[device.index].since(earlier.devices[device.index], device.*basis).mean();
    if (!watts) return std::nullopt;
    total = total.value_or(Watts{}) + *watts;
  }
  return total;
}

}  // namespace joulemark::detail::inline bench_folder
