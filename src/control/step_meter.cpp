#include "control/step_meter.h"

#include "base/text.h"

namespace joulemark::detail::inline control_folder {
namespace {

constexpr const char* window_name = "probe";
using Ids = std::vector<std::string>;

/// To a Meter, no devices means all of them, which are other ranks' to measure.
std::optional<StepTotals> totals_of(const Ids& ids, std::optional<Joules> joules, Seconds length) {
  if (ids.empty()) return StepTotals{.seconds = length};
  return joules ? std::optional(StepTotals{0, *joules, length}) : std::nullopt;
}

}  // namespace

StepMeter::Source StepMeter::windows_of(Session& session, std::function<Nanos()> edge) {
  // Only the short windows of a loop that often pauses need the fit, which holds up the next step.
  const auto were_short = std::make_shared<bool>(true);
  return [&session, were_short, edge = std::move(edge)](const Ids& ids,
                                                        std::size_t kind) -> Window {
    const std::vector<DeviceInfo>& all = session.header().devices;
    std::vector<std::size_t> devices;
    for (const std::string& id : ids)
      devices.push_back(std::ranges::find(all, id, &DeviceInfo::id) - all.begin());
    const auto window =
        session.open_window(*were_short ? std::to_string(kind) : "", edge(), std::move(devices));
    return {[=, &session](bool kept) {
              session.windows().close(*window, edge(), !kept);
              if (kept) *were_short = window->end.load() - window->start < 700ms;
            },
            [=, &session] {
              return totals_of(ids, session.joules_of(*window), window->end.load() - window->start);
            }};
  };
}

StepMeter::Source StepMeter::windows_of(MeterImpl& meter) {
  return [&meter](const Ids& ids, std::size_t /*kind*/) -> Window {
    const auto window = meter.open(window_name, join(ids, ","), 0, false);
    return {[=](bool /*kept*/) { window->close(false); },
            [=] { return totals_of(ids, window->joules(), window->seconds()); }};
  };
}

StepMeter::Source StepMeter::windows_of(Replay& replay) {
  return [&replay](const Ids& ids, std::size_t /*kind*/) -> Window {
    replay.check_devices(join(ids, ","));
    const auto row = std::make_shared<std::pair<Seconds, WindowResult>>();
    return {[=, &replay](bool /*kept*/) { *row = replay.play(window_name, join(ids, ",")); },
            [=] { return totals_of(ids, sum_of_devices(row->second), row->first); }};
  };
}

void StepMeter::add_step(std::size_t kind) {
  if (open_steps_ == 0) {
    synchronize_();
    open_ = source_(ids_, kind);
  }
  ++open_steps_;
}

void StepMeter::close(bool keep) {
  const int steps = std::exchange(open_steps_, 0);
  if (steps == 0) return;
  if (keep) synchronize_();
  open_.close(keep);
  if (!keep) return;
  kept_.push_back(open_);
  kept_steps_ += steps;
}

StepTotals StepMeter::collect() {
  StepTotals sum{.steps = static_cast<double>(std::exchange(kept_steps_, 0))};
  for (const Window& window : std::exchange(kept_, {})) {
    const auto part = window.read();
    if (!part) return {};
    sum.add(*part);
  }
  return sum;
}

}  // namespace joulemark::detail::inline control_folder
