#include "analysis/verdict.h"

#include <cmath>

#include "base/text.h"

namespace joulemark::detail {
namespace {

constexpr double tolerated_disagreement = 0.10;

class Judge {
 public:
  Judge(const Header& header, const RunTally& run, std::size_t device, const std::string& id)
      : header_(header),
        run_(run),
        info_(header.devices[device]),
        tally_(run.devices[device]),
        counter_(header.channel(device, Quantity::energy)),
        power_(header.channel(device, Quantity::power)),
        id_(id) {}

  Verdict decide() && {
    const CurveTotals* curve = cross_checked();
    if (curve == nullptr) curve = fallback();
    if (curve != nullptr) {
      verdict_.curve = *curve;
      const bool mostly_power = 2 * curve->from_power > curve->covered;
      verdict_.method = info_.stated.value_or(mostly_power ? Method::power : curve->basis);
      explain_incidents(*curve);
      explain_gap(*curve);
      if (curve->basis != Method::estimate && !info_.stated) explain_limits();
    }
    return std::move(verdict_);
  }

 private:
  void warn(std::string code, std::string message) {
    verdict_.warnings.push_back({std::move(code), std::move(message)});
  }

  [[nodiscard]] Nanos length() const { return run_.end - tally_.from; }

  /// The power readings' response time, or the counter's.
  [[nodiscard]] Nanos resolution(Method method) const {
    if (method == Method::counter) return counter_->period;
    return std::max(power_->period, power_->window.value_or(0ns));
  }

  [[nodiscard]] bool disagree(const CurveTotals& counted, const CurveTotals& integrated) const {
    const Nanos lag = std::max(resolution(Method::power) + power_->period, header_.interval);
    const Watts smaller = std::min(counted.mean(), integrated.mean());
    // Readings trail the counter, which alone shifts some energy across the run's edges.
    const Watts shifted = (integrated.highest - integrated.lowest) * lag / integrated.covered;
    const Watts difference = std::max(counted.mean(), integrated.mean()) - smaller - shifted;
    // From a few readings, or from other times, only a gross error of a doubted counter shows.
    const bool frequent = header_.interval <= std::max<Nanos>(power_->period, 100ms);
    const bool comparable =
        frequent && integrated.covered >= 4 * lag && integrated.covered * 10 >= counted.covered * 9;
    if (!comparable) return counter_->suspect && difference > smaller * 0.5;
    return difference > smaller * tolerated_disagreement;
  }

  const CurveTotals* cross_checked() {
    const CurveTotals* counted = tally_.curve(Method::counter);
    const CurveTotals* integrated = tally_.curve(Method::power);
    if (counted == nullptr || integrated == nullptr)
      return counted != nullptr ? counted : integrated;
    if (!disagree(*counted, *integrated)) return counted;
    const std::string figures =
        text("{}'s energy counter says {:.4g} J, but its power readings add up to {:.4g} J.", id_,
             counted->joules.value, integrated->joules.value);
    if (counter_->suspect) {
      warn("counter-fallback", figures + " Such counters can be wrong, so the readings were used.");
      return integrated;
    }
    warn("counter-disagrees",
         figures + " The counter was used; the truth may lie nearer the other.");
    return counted;
  }

  const CurveTotals* fallback() {
    std::string reason = !info_.error.empty() ? info_.error : tally_.fault;
    if (reason.empty() && counter_ != nullptr && !tally_.curves.front().incidents.moved) {
      reason = "its energy counter is frozen";
    }
    if (reason.empty()) reason = "it has too few usable readings";
    const CurveTotals* estimate = tally_.curve(Method::estimate);
    if (estimate != nullptr && info_.model) {
      if (!info_.model->reason.empty()) reason = info_.model->reason;
      warn(text("{}-estimated", kind_of(info_.id)),
           text("{} is an estimate, not a measurement: {}. The model is {}.", id_, reason,
                info_.model->basis));
      return estimate;
    }
    verdict_.error = reason;
    verdict_.gap = length();
    if (info_.in_total) {
      warn("device-unknown",
           text("The energy of {} is unknown, and missing from the total: {}.", id_, reason));
    }
    return nullptr;
  }

  void explain_incidents(const CurveTotals& curve) {
    const Incidents& incidents = curve.incidents;
    if (incidents.rejected > 0) {
      warn("readings-rejected", text("Physically impossible readings of {} were rejected: {}.", id_,
                                     incidents.rejected));
    }
    if (curve.basis != Method::counter) return;
    if (incidents.resets > 0) {
      warn("counter-reset", text("The energy counter of {} fell in a way that no wrap explains "
                                 "({} in all). Those intervals were not taken from it.",
                                 id_, incidents.resets));
    }
    // The moments after a counter's last update always come from the power readings.
    const Nanos routine = 2 * counter_->period + (run_.closed ? 0ns : header_.interval);
    if (curve.from_power > routine || !incidents.moved) {
      warn("counter-fallback", text("The energy counter of {} was frozen or unusable for {}, so "
                                    "power readings were integrated in its place.",
                                    id_, duration_text(curve.from_power)));
    } else if (incidents.longest_stall >= CounterSteps::stall && info_.in_total) {
      warn("counter-stalled", text("The energy counter of {} stood still for {}. If it did not "
                                   "catch up afterwards, the figure is too low.",
                                   id_, duration_text(incidents.longest_stall)));
    }
  }

  void explain_gap(const CurveTotals& curve) {
    // In a log, or in a run that is cut short, devices start and stop a reading or so apart.
    const Nanos ragged = header_.imported() ? 2 * header_.interval
                         : run_.closed      ? 0ns
                                            : 2 * header_.interval + 1s;
    Nanos gap = length() - curve.covered;
    for (const Nanos edge : {curve.first - tally_.from, run_.end - curve.last}) {
      if (edge <= ragged) gap -= edge;
    }
    if (gap <= 0ns) return;
    verdict_.gap = gap;
    verdict_.error = tally_.fault;
    if (info_.stated) {
      warn("gap", text("The log's windows leave out {}, which adds nothing to the energy.",
                       duration_text(gap)));
      return;
    }
    warn("gap", text("{} has no usable readings for {}{}. That time adds nothing to its energy.",
                     id_, duration_text(gap), tally_.fault.empty() ? "" : ": " + tally_.fault));
  }

  void explain_limits() {
    if (info_.shared) {
      warn("shared-device", text("{} is shared: its sensor covers the whole card, which may do "
                                 "other jobs' work too.",
                                 id_));
    }
    // Between two power readings anything may have happened, whereas a counter misses nothing.
    const Nanos unseen =
        verdict_.method == Method::power && !header_.imported() ? header_.interval : 0ns;
    const Nanos step = std::max(resolution(verdict_.method), unseen);
    if (info_.in_total && run_.end - header_.begin < 5 * step) {
      warn("short-run", text("The readings of {} resolve only {}, so the figure for a run this "
                             "short includes what happened around it. Run for {} or more.",
                             id_, duration_text(step), duration_text(20 * step)));
    }
  }

  const Header& header_;
  const RunTally& run_;
  const DeviceInfo& info_;
  const DeviceTally& tally_;
  const Channel* counter_;
  const Channel* power_;
  const std::string& id_;
  Verdict verdict_;
};

}  // namespace

Verdict judge(const Header& header, const RunTally& run, std::size_t device,
              const std::string& id) {
  return Judge(header, run, device, id).decide();
}

}  // namespace joulemark::detail
