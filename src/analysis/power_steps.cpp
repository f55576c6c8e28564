#include "analysis/power_steps.h"

#include "analysis/segments.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

bool is_steady(const Segment& step) {
  return step.length() >= (step.method == Method::estimate ? 100ms : 15ms) &&
         step.length() >= 40 * step.slack;
}

void visit_run(RunPlacement placement, const std::function<void(const PowerStep&)>& visit,
               bool from_readings) {
  const Header& header = placement.run->header();
  for (Contribution& device : placement.devices) {
    if (from_readings && device.has_readings) device.basis = Basis::power;
  }
  struct Pending {
    Segment sum;
    Watts before;  ///< Of the step before, if this one follows it directly.
    bool follows = false;
    Status status;
  };
  std::vector<Pending> pending(placement.devices.size());
  const auto put = [&](std::size_t device, const Segment& step, Watts watts, const Status& status) {
    const Segment part = step.within(placement.devices[device].from, placement.end);
    if (part.length() <= 0ns) return;
    visit({placement.devices[device].index, part.start + placement.offset,
           part.end + placement.offset, watts, status});
  };
  // What is left before a gap or the end may be too short to have a power of its own.
  const auto put_rest = [&](std::size_t device) {
    const Pending& rest = pending[device];
    if (rest.sum.length() <= 0ns) return;
    put(device, rest.sum, rest.follows ? rest.before : rest.sum.joules / rest.sum.length(),
        rest.status);
  };
  visit_segments(placement, [&](std::size_t device, const Segment& segment, const Status& status) {
    if (segment.method == Method::power) {
      put(device, segment, segment.reading, status);
      return;
    }
    Pending& held = pending[device];
    if (held.sum.end != segment.start) {
      put_rest(device);
      held = {.sum = {segment.start, segment.start}};
    }
    held.sum = {held.sum.start, segment.end, held.sum.joules + segment.joules, segment.method,
                segment.slack};
    if (!is_steady(held.sum) && !header.devices[device].stated) {
      held.status = status;
      return;
    }
    held.before = held.sum.joules / held.sum.length();
    held.follows = true;
    put(device, std::exchange(held.sum, {segment.end, segment.end}), held.before, status);
  });
  for (std::size_t device = 0; device < pending.size(); ++device) put_rest(device);
}

}  // namespace

void for_each_power_step(const Report& report, const std::function<void(const PowerStep&)>& visit,
                         bool from_readings) {
  if (!report.source || !report.timed) return;
  for (const RunPlacement& placement : report.source->placements)
    visit_run(placement, visit, from_readings);
}

Nanos extent_of(const Report& report) {
  Nanos end{};
  if (!report.source) return end;
  for (const RunPlacement& placement : report.source->placements)
    end = std::max(end, placement.end + placement.offset);
  return end;
}

}  // namespace joulemark::detail::inline analysis_folder
