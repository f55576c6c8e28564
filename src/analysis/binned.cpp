#include "analysis/binned.h"

namespace joulemark::detail::inline analysis_folder {

void Bin::add(double value, double length) {
  low = seconds > 0 ? std::min(low, value) : value;
  high = seconds > 0 ? std::max(high, value) : value;
  integral += value * length;
  seconds += length;
}

Binned::Binned(const Report& report, std::size_t count, bool from_readings)
    : width(extent_of(report) / static_cast<std::int64_t>(count) + 1ns),
      devices(report.devices.size()),
      count_(count) {
  for_each_power_step(
      report,
      [&](const PowerStep& step) {
        Device& device = devices[step.device];
        const Nanos start = std::max(step.start, 0ns);
        for (std::int64_t bin = start / width; bin * width < step.end; ++bin) {
          const double length =
              seconds(std::min(step.end, (bin + 1) * width) - std::max(start, bin * width));
          const auto add = [&](std::vector<Bin>& bins, std::optional<double> value) {
            if (!value) return;
            bins.resize(count);
            bins[bin].add(*value, length);
          };
          add(device.watts, step.watts.value);
          add(device.memory, step.status[Quantity::memory].latest);
          add(device.utilization, step.status[Quantity::utilization].latest);
        }
      },
      from_readings);
}

std::vector<std::optional<double>> Binned::total_watts(const Report& report, bool of_highs) const {
  const bool measured = has_measurement(report);
  std::vector<std::optional<double>> total;
  for (std::size_t device = 0; device < devices.size(); ++device) {
    const std::vector<Bin>& bins = devices[device].watts;
    if (!is_compared(report.devices[device], measured) || bins.empty()) continue;
    total.resize(count_, 0.0);
    for (std::size_t bin = 0; bin < count_; ++bin) {
      const auto watts = bins[bin].mean();
      const auto sum = total[bin];
      total[bin] =
          sum && watts ? std::optional(*sum + (of_highs ? bins[bin].high : *watts)) : std::nullopt;
    }
  }
  return total;
}

}  // namespace joulemark::detail::inline analysis_folder
