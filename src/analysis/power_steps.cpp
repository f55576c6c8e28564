#include "analysis/power_steps.h"

#include "analysis/curve_replay.h"

namespace joulemark::detail {
namespace {

bool is_steady(const Segment& step) {
  return step.length() >= (step.method == Method::estimate ? 100ms : 15ms) &&
         step.length() >= 40 * step.slack;
}

void visit_run(RunPlan plan, const std::function<void(const PowerStep&)>& visit,
               bool from_readings) {
  const Header& header = plan.run->header();
  for (Contribution& device : plan.devices) {
    if (from_readings && device.has_readings) device.basis = Basis::power;
  }
  struct Pending {
    Segment sum;
    Watts before;  ///< Of the step before, if this one follows it directly.
    bool follows = false;
    Status status;
  };
  std::vector<Pending> pending(plan.devices.size());
  const auto put = [&](std::size_t device, const Segment& step, Watts watts, const Status& status) {
    const Segment part = step.within(plan.devices[device].from, plan.end);
    if (part.length() <= 0ns) return;
    visit({plan.devices[device].index, part.start + plan.offset, part.end + plan.offset, watts,
           status});
  };
  // What is left before a gap or the end may be too short to have a power of its own.
  const auto put_rest = [&](std::size_t device) {
    const Pending& rest = pending[device];
    if (rest.sum.length() <= 0ns) return;
    put(device, rest.sum, rest.follows ? rest.before : rest.sum.joules / rest.sum.length(),
        rest.status);
  };
  replay_curves(plan, [&](std::size_t device, const Segment& segment, const Status& status) {
    if (segment.method == Method::power) {
      put(device, segment, segment.reading, status);
      return;
    }
    Pending& own = pending[device];
    if (own.sum.end != segment.start) {
      put_rest(device);
      own = {.sum = {segment.start, segment.start}};
    }
    own.sum = {own.sum.start, segment.end, own.sum.joules + segment.joules, segment.method,
               segment.slack};
    if (!is_steady(own.sum) && !header.devices[device].stated) {
      own.status = status;
      return;
    }
    own.before = own.sum.joules / own.sum.length();
    own.follows = true;
    put(device, std::exchange(own.sum, {segment.end, segment.end}), own.before, status);
  });
  for (std::size_t device = 0; device < pending.size(); ++device) put_rest(device);
}

}  // namespace

void for_each_power_step(const Report& report, const std::function<void(const PowerStep&)>& visit,
                         bool from_readings) {
  if (!report.source || !report.timed) return;
  for (const RunPlan& plan : report.source->plans) visit_run(plan, visit, from_readings);
}

Nanos extent_of(const Report& report) {
  Nanos end{};
  if (!report.source) return end;
  for (const RunPlan& plan : report.source->plans) end = std::max(end, plan.end + plan.offset);
  return end;
}

}  // namespace joulemark::detail
