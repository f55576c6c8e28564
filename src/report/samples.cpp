#include "report/samples.h"

#include "analysis/curve_replay.h"

namespace joulemark::detail {

void for_each_sample(const Report& report,
                     const std::function<void(const SampleRow&, const RunPlan&)>& visit) {
  if (!report.source || !report.timed) return;
  for (const RunPlan& plan : report.source->plans) {
    std::vector<Nanos> written_until;
    written_until.reserve(plan.devices.size());
    for (const Contribution& device : plan.devices) written_until.push_back(device.from);
    const auto put = [&](std::size_t device, Nanos end, const Status& status, const Segment* part) {
      const DeviceReport& own = report.devices[plan.devices[device].index];
      const Nanos start = std::exchange(written_until[device], end);
      if (end <= start || (part == nullptr && own.gap == 0s)) return;
      SampleRow row{own, status, start + plan.offset, end - start};
      if (part != nullptr) {
        row.method = plan.run->header().devices[device].stated.value_or(part->method);
        row.joules = part->joules;
      }
      visit(row, plan);
    };
    replay_curves(plan, [&](std::size_t device, const Segment& segment, const Status& status) {
      const Segment part = segment.within(plan.devices[device].from, plan.end);
      if (part.length() <= 0ns) return;
      put(device, part.start, {}, nullptr);
      put(device, part.end, status, &part);
    });
    for (std::size_t device = 0; device < plan.devices.size(); ++device)
      put(device, plan.end, {}, nullptr);
  }
}

}  // namespace joulemark::detail

std::map<std::string, std::vector<joulemark::PowerSample>> joulemark::timeline(
    const Report& report) {
  std::map<std::string, std::vector<PowerSample>> samples;
  detail::for_each_sample(
      report, [&](const detail::SampleRow& row, const detail::RunPlan& /*plan*/) {
        samples[row.device.id].push_back(
            {row.start, row.length,
             row.joules ? std::optional(*row.joules / row.length) : std::nullopt});
      });
  return samples;
}
