#include "proxy/proxy_meter.h"

#include "base/json.h"
#include "base/text.h"
#include "control/tunable.h"
#include "proxy/server_devices.h"
#include "report/json.h"
#include "report/serving_output.h"
#include "report/summary.h"

namespace joulemark::detail::inline proxy_folder {

ProxyMeter::ProxyMeter(Settings settings, int port, const LatencyTargets& targets, TuningHost host)
    : unit_(settings.unit), wants_json_(!settings.json.empty()) {
  Wanted& wanted = settings.wanted;
  wanted.scope = JobScope::none;
  const bool named = !wanted.devices.empty();
  const std::vector<int> server = named ? std::vector<int>() : listeners_on(port);
  if (!named) wanted.devices = devices_of_server(select_here(wanted).devices, server);
  meter_ = MeterImpl::make(settings, {});
  meter_->start();
  if (!named && !meter_->has_devices("gpu"))
    host.warn({"device-missing", "no GPU is measured. `joulemark doctor` says why."});
  if (!targets.first_token && !targets.token) return;
  try {
    host.find = [devices = select_here(wanted).devices] { return devices; };
    for (const Device& gpu : named ? std::vector<Device>() : tunable(host, {}))
      check_unshared(gpu, server);
    tuner_ = std::make_unique<LatencyTuner>(targets, host);
  } catch (const Error& error) {
    host.warn({"not-tuned", text("the server's clock is not tuned: {}", error.what())});
  }
}

Json ProxyMeter::counters() {
  const Serving serving = meter_->settle_requests();
  Json json = serving_json(serving);
  for (const auto& [name, totals] : serving.models) {
    const TokenEnergy input = totals.per_input_token.value_or(TokenEnergy());
    const TokenEnergy output = totals.per_output_token.value_or(TokenEnergy());
    // Rounding must not make a counter fall.
    Joules& other = uncounted_[name];
    other = std::max(other, totals.prefill_joules + totals.decode_joules - input.sum - output.sum);
    json["models"][name] = {
        {"input_tokens", input.tokens},
        {"output_tokens", output.tokens},
        {"cached_tokens", totals.cached_tokens},
        {"input_joules", input.sum.value},
        {"output_joules", output.sum.value},
        {"input_error", input.error_joules.value * static_cast<double>(input.tokens)},
        {"output_error", output.error_joules.value * static_cast<double>(output.tokens)},
        {"other_joules", other.value}};
  }
  const Report totals = meter_->report(false);
  json["measures"] = totals.joules.has_value();
  json["estimated_part"] = totals.joules > Joules{} ? totals.estimated_joules.value_or(Joules{}) /
                                                          totals.joules.value_or(Joules{})
                                                    : 0;
  json["clock"] = tuner_ ? tuner_->report() : Json();
  return json;
}

std::pair<std::string, std::string> ProxyMeter::finish() {
  if (tuner_) tuner_->finish();
  meter_->stop();
  const Report report = meter_->report();
  meter_->shut_down();
  Json json = result_json(report);
  if (tuner_) json["clock"] = tuner_->report();
  return {summary(report, {unit_}, static_cast<bool>(tuner_)) +
              (tuner_ ? "\n" + tuner_->report_text() : ""),
          wants_json_ ? result_text(json, report) : ""};
}

}  // namespace joulemark::detail::inline proxy_folder
