#include "api/monitor.h"

#include "analysis/verdict.h"
#include "report/json.h"

namespace joulemark::detail {

Monitor::Monitor(Settings settings) {
  settings.wanted.scope = JobScope::none;
  recorder_ = std::make_unique<Recorder>(
      select_here(settings.wanted),
      Header{.interval = settings.interval.value_or(Settings::default_interval)});
  header_ = recorder_->header();
  unsaid_ = header_.warnings;
  tally_ = std::make_unique<Tally>(header_);
  counters_.resize(header_.devices.size());
  recorder_->start({tally_.get()}, {}, [] {});
}

Json Monitor::state() {
  return recorder_->inspect([this] {
    RunTally run = tally_->result();
    run.end = std::max(run.end, now());  // If every sensor hangs, that is a gap too.
    Json devices = Json::array();
    std::vector<Warning> warnings = std::exchange(unsaid_, {});
    for (std::size_t device = 0; device < header_.devices.size(); ++device)
      devices.push_back(device_state(run, device, warnings));
    return Json{{"devices", devices}, {"warnings", warnings_json(warnings)}};
  });
}

Json Monitor::device_state(const RunTally& run, std::size_t device,
                           std::vector<Warning>& warnings) {
  const DeviceInfo& info = header_.devices[device];
  const DeviceTally& tally = run.devices[device];
  const Verdict verdict = judge(header_, run, device, info.id);
  Counters& counters = counters_[device];
  // A counter that has yet to move for the first time looks frozen.
  const bool starting =
      header_.channel(device, Quantity::energy) != nullptr && run.end - header_.begin < 2s;
  // Only what is new counts, so that a change of the basis makes no jump.
  for (const CurveTotals& curve : tally.curves) {
    if (starting && curve.basis == Method::estimate) continue;
    Joules& highest = counters.highest.at(static_cast<std::size_t>(curve.basis));
    const Joules added = std::max(curve.joules - highest, Joules{});
    highest += added;
    if (!verdict.curve || verdict.curve->basis != curve.basis) continue;
    auto& counter = curve.basis == Method::estimate ? counters.estimated : counters.measured;
    counter = counter.value_or(Joules{}) + added;
  }
  // Before the first update of a sensor, there is no curve and no gap.
  if (verdict.curve || verdict.gap > 2 * header_.interval + 2s)
    counters.gap = std::max(counters.gap, verdict.gap);
  for (const Warning& warning : verdict.warnings) {
    const bool settled = run.end - header_.begin > 2s && warning.code != "short-run";
    if (settled && counters.said.insert(warning.code).second) warnings.push_back(warning);
  }
  const bool disagrees =
      std::ranges::count(verdict.warnings, "counter-disagrees", &Warning::code) > 0;
  const auto joules = [](std::optional<Joules> amount) {
    return amount ? Json(amount->value) : Json();
  };
  Json json{{"device", info.id},
            {"kind", kind_of(info.id)},
            {"name", info.name},
            {"uuid", info.uuid},
            {"disagrees", counters.measured ? Json(disagrees ? 1 : 0) : Json()},
            {"gap_seconds", seconds(counters.gap)},
            {info.in_total ? "measured_joules" : "overlapping_joules", joules(counters.measured)},
            {"estimated_joules", joules(counters.estimated)}};
  for (const Quantity quantity : {Quantity::utilization, Quantity::memory, Quantity::temperature,
                                  Quantity::clock, Quantity::throttle})
    json[name_of(quantity)] = or_null(tally.status[quantity].latest);
  return json;
}

}  // namespace joulemark::detail
