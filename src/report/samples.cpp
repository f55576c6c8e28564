#include "report/samples.h"

#include "analysis/segments.h"

namespace joulemark::detail::inline report_folder {

void for_each_sample(const Report& report,
                     const std::function<void(const SegmentRow&, const RunPlacement&)>& visit) {
  if (!report.source || !report.timed) return;
  for (const RunPlacement& placement : report.source->placements) {
    std::vector<Nanos> written_until;
    written_until.reserve(placement.devices.size());
    for (const Contribution& device : placement.devices) written_until.push_back(device.from);
    const auto put = [&](std::size_t device, Nanos end, const Status& status, const Segment* part) {
      const DeviceReport& reported = report.devices[placement.devices[device].index];
      const Nanos start = std::exchange(written_until[device], end);
      if (end <= start || (part == nullptr && reported.gap == 0s)) return;
      SegmentRow row{reported, status, start + placement.offset, end - start};
      if (part != nullptr) {
        row.method = placement.run->header().devices[device].stated.value_or(part->method);
        row.joules = part->joules;
      }
      visit(row, placement);
    };
    visit_segments(
        placement, [&](std::size_t device, const Segment& segment, const Status& status) {
          const Segment part = segment.within(placement.devices[device].from, placement.end);
          if (part.length() <= 0ns) return;
          put(device, part.start, {}, nullptr);
          put(device, part.end, status, &part);
        });
    for (std::size_t device = 0; device < placement.devices.size(); ++device)
      put(device, placement.end, {}, nullptr);
  }
}

}  // namespace joulemark::detail::inline report_folder

std::map<std::string, std::vector<joulemark::PowerSample>> joulemark::timeline(
    const Report& report) {
  std::map<std::string, std::vector<PowerSample>> samples;
  detail::for_each_sample(
      report, [&](const detail::SegmentRow& row, const detail::RunPlacement& /*placement*/) {
        samples[row.device.id].push_back(
            {row.start, row.length,
             row.joules ? std::optional(*row.joules / row.length) : std::nullopt});
      });
  return samples;
}
