#include "meter/monitor.h"

#include "analysis/verdict.h"
#include "base/json.h"
#include "report/json.h"

namespace joulemark::detail::inline meter_folder {

Monitor::Monitor(Settings settings) : settings_(std::move(settings)) {
  settings_.wanted.scope = JobScope::none;
  watch_anew();
  looking_ = system_clock().repeat([this] { return look(); }, 0ns);
}

Nanos Monitor::look() {
  try {
    if (pause_ > 0ns && sensors_appeared()) watch_anew();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the sensors so far go on.
  }
  return pause_ = std::clamp<Nanos>(pause_ * 5 / 4, 1s, 30s);
}

/// Back ends that work are left alone, since finding a sensor means reading it.
bool Monitor::sensors_appeared() const {
  std::vector<std::string> lacking;
  for (const auto& [name, backend] : backends_) {
    if (!backend.whole) lacking.push_back(name);
  }
  if (lacking.empty()) return false;
  System system = System::current();
  system.with_hidden_gpus = false;
  return std::ranges::any_of(discover(system, lacking, true).findings, [&](const Finding& finding) {
    return BackendState::of(finding).measured > backends_.at(finding.backend).measured;
  });
}

void Monitor::watch_anew() {
  Selection selection = select_here(settings_.wanted);
  // A sensor that is away just now must not be forgotten.
  for (const auto& [name, backend] : backends_) {
    if (selection.backends[name].measured < backend.measured && name != "battery") return;
  }
  auto backends = selection.backends;
  auto session = std::make_unique<Session>(std::move(selection), settings_, Session::Options{});
  const std::lock_guard lock(mutex_);
  if (session_) devices_state();
  for (auto& [key, counters] : counters_) {
    counters.highest = {};
    counters.earlier_gaps += std::exchange(counters.gap, 0ns);
  }
  backends_ = std::move(backends);
  std::swap(session_, session);
  std::ranges::copy(session_->header().warnings, std::back_inserter(unsaid_));
}

Json Monitor::state() {
  const std::lock_guard lock(mutex_);
  Json state{{"devices", devices_state()}, {"backends", Json::object()}};
  for (const auto& [name, backend] : backends_) state["backends"][name] = backend.measured > 0;
  state["warnings"] = std::exchange(unsaid_, {});
  return state;
}

Json Monitor::devices_state() {
  RunTally run = session_->snapshot().tally;
  run.end = std::max(run.end, now());  // If every sensor hangs, that is a gap too.
  Json devices = Json::array();
  for (std::size_t device = 0; device < run.devices.size(); ++device)
    devices.push_back(device_state(run, device));
  return devices;
}

Json Monitor::device_state(const RunTally& run, std::size_t device) {
  const Header& header = session_->header();
  const DeviceInfo& info = header.devices[device];
  const DeviceTally& tally = run.devices[device];
  const Verdict verdict = judge(header, run, device, info.id);
  Counters& counters = counters_[info.uuid.empty() ? info.id : info.uuid];
  // A counter that has yet to move for the first time looks frozen.
  const bool starting =
      header.channel(device, Quantity::energy) != nullptr && run.end - header.begin < 2s;
  // Only what is new counts, so that a change of the basis makes no jump.
  for (const CurveTotals& curve : tally.curves) {
    if (starting && curve.basis == Basis::estimate) continue;
    Joules& highest = counters.highest.at(static_cast<std::size_t>(curve.basis));
    const Joules added = std::max(curve.joules - highest, Joules{});
    highest += added;
    if (!verdict.curve || verdict.curve->basis != curve.basis) continue;
    auto& counter = curve.basis == Basis::estimate ? counters.estimated : counters.measured;
    counter = counter.value_or(Joules{}) + added;
  }
  // Before the first update of a sensor, there is no curve and no gap.
  if (verdict.curve || verdict.gap > 2 * header.interval + 2s)
    counters.gap = std::max(counters.gap, verdict.gap);
  // Until then, the doubt in the times of a counter's updates can look like a fault.
  const bool settled = run.end - header.begin > 2s;
  for (const Warning& warning : verdict.warnings) {
    if (settled && warning.code != "short-run" && counters.said.insert(warning.code).second)
      unsaid_.push_back(warning);
  }
  Json json{{"device", info.id},
            {"kind", kind_of(info.id)},
            {"name", info.name},
            {"uuid", info.uuid},
            {"disagrees", counters.measured ? Json(settled && verdict.disagrees ? 1 : 0) : Json()},
            {"gap_seconds", seconds(counters.earlier_gaps + counters.gap)},
            {info.in_total ? "measured_joules" : "overlapping_joules", or_null(counters.measured)},
            {"estimated_joules", or_null(counters.estimated)}};
  for (const Quantity quantity : {Quantity::utilization, Quantity::memory, Quantity::temperature,
                                  Quantity::clock, Quantity::throttle})
    json[name_of(quantity)] = or_null(tally.status[quantity].latest);
  return json;
}

}  // namespace joulemark::detail::inline meter_folder
