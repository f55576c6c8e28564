#include "analysis/verdict.h"

#include "analysis/cross_check.h"
#include "base/text.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

constexpr double tolerated_disagreement = 0.06;

class Judge {
 public:
  Judge(const Header& header, const RunTally& run, std::size_t device, const std::string& id)
      : header_(header),
        run_(run),
        device_(device),
        info_(header.devices[device]),
        tally_(run.devices[device]),
        counter_(header.channel(device, Quantity::energy)),
        id_(id) {}

  Verdict decide() && {
    const CurveTotals* curve = cross_checked();
    if (curve == nullptr) curve = fallback();
    if (curve != nullptr) {
      verdict_.curve = *curve;
      const bool mostly_power = 2 * curve->from_power > curve->covered;
      verdict_.method = info_.stated.value_or(mostly_power && !thinned() ? Method::power
                                                                         : method_of(curve->basis));
      choose_detail(*curve);
      for (const CurveTotals& other : tally_.curves)
        verdict_.rejected = std::max(verdict_.rejected, other.incidents.rejected);
      explain_incidents(*curve);
      explain_gap(*curve);
      if (curve->basis != Basis::estimate && !info_.stated) explain_limits(*curve);
    }
    return std::move(verdict_);
  }

 private:
  void warn(std::string code, std::string message) {
    verdict_.warnings.push_back({std::move(code), std::move(message)});
  }

  [[nodiscard]] Nanos length() const { return run_.end - tally_.from; }

  [[nodiscard]] bool thinned() const { return tally_.counter.kind == Fault::Kind::thinned; }

  /// The finer readings, unless the others cover clearly more.
  [[nodiscard]] const CurveTotals* best_readings() const {
    const CurveTotals* first = tally_.curve(Basis::power);
    const CurveTotals* second = tally_.curve(Basis::backup_power);
    if (first == nullptr || second == nullptr) return first != nullptr ? first : second;
    const bool spoiled = tally_.counter.kind == Fault::Kind::spoiled;
    return spoiled || first->covered < second->covered * 0.9 ? second : first;
  }

  const CurveTotals* cross_checked() {
    const CurveTotals* counted = tally_.curve(Basis::counter);
    if (tally_.counter.kind == Fault::Kind::spoiled) {
      warn("counter-fallback",
           text("The energy counter of {} {}. Power readings were used in its place.", id_,
                tally_.counter.message));
      return best_readings();
    }
    if (counted == nullptr) return best_readings();
    const CrossCheck check = cross_check(header_, device_, tally_);
    if (check.readings == nullptr) return counted;
    const std::string figures =
        text("{}'s energy counter says {:.4g} W on average, but its power readings say {:.4g} W.",
             id_, counted->mean().value, check.readings->mean().value);
    if (check.favors_readings) {
      warn("counter-fallback", figures + " Such counters can be wrong, so the readings were used.");
      return check.readings;
    }
    verdict_.doubt = 0.7 * check.disagreement;
    verdict_.disagrees = check.disagreement > tolerated_disagreement;
    if (verdict_.disagrees)
      warn("counter-disagrees",
           figures + " The counter was used, and the errors of regions allow for the difference.");
    return counted;
  }

  void choose_detail(const CurveTotals& curve) {
    const CurveTotals* readings = tally_.curve(Basis::power);
    const bool whole = curve.basis == Basis::counter && readings != nullptr &&
                       readings->covered >= 0.9 * curve.covered;
    const Nanos often = std::max<Nanos>(2 * header_.interval, 200ms);
    verdict_.has_readings = whole && !verdict_.disagrees &&
                            (thinned() || readings->covered <= readings->readings * often);
    verdict_.detail = verdict_.basis().value_or(curve.basis);
    if (!whole || !thinned()) return;
    verdict_.detail = detail_beside_rare_counter(*header_.channel(device_, Quantity::power),
                                                 header_.channel(device_, Quantity::backup_power));
  }

  const CurveTotals* fallback() {
    std::string reason = !info_.error.empty() ? info_.error : tally_.fault;
    const auto rejects = [](const CurveTotals& curve) { return curve.incidents.rejected > 0; };
    if (reason.empty() && std::ranges::any_of(tally_.curves, rejects))
      reason = "its readings are impossible for such a device";
    if (reason.empty() && counter_ != nullptr && !tally_.curves.front().incidents.moved) {
      reason = "its energy counter is frozen";
    }
    if (reason.empty()) reason = "it has too few usable readings";
    const CurveTotals* estimate = tally_.curve(Basis::estimate);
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
    if (verdict_.rejected > 0) {
      warn("readings-rejected",
           text("Physically impossible readings of {} were rejected: {}.", id_, verdict_.rejected));
    }
    if (curve.basis != Basis::counter) return;
    if (incidents.resets > 0) {
      warn("counter-reset", text("The energy counter of {} fell in a way that no wrap explains "
                                 "({} in all). Those intervals were not taken from it.",
                                 id_, incidents.resets));
    }
    // The moments after a counter's last update always come from the power readings.
    const Nanos unread = thinned() ? 13s : header_.interval;
    const Nanos routine = 2 * counter_->period + (run_.closed ? 0ns : unread);
    if (curve.from_power > routine || !incidents.moved) {
      warn("counter-fallback", text("The energy counter of {} was frozen or unusable for {}, so "
                                    "power readings were integrated in its place.",
                                    id_, duration_text(curve.from_power)));
    } else if (incidents.longest_stall >= CounterIncrements::stall && info_.in_total) {
      warn("counter-stalled", text("The energy counter of {} stood still for {}. If it did not "
                                   "catch up afterwards, the figure is too low.",
                                   id_, duration_text(incidents.longest_stall)));
    }
  }

  void explain_gap(const CurveTotals& curve) {
    // In a log, or in a run that is cut short, devices start and stop a reading or so apart.
    // That is overlooked only where it takes little from a log's total.
    const Nanos little = info_.in_total ? length() / 50 : length();
    const Nanos in_log =
        std::clamp(tally_.fault.empty() ? little : 0ns, header_.interval / 2, 2 * header_.interval);
    const Nanos ragged = header_.imported() ? in_log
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

  void explain_limits(const CurveTotals& curve) {
    if (info_.shared) {
      warn("shared-device", text("{} is shared: its sensor covers the whole card, which may do "
                                 "other jobs' work too.",
                                 id_));
    }
    // Between two power readings anything may have happened, whereas a counter misses nothing.
    const Nanos unseen =
        verdict_.method == Method::power && !header_.imported() ? header_.interval : 0ns;
    const bool bridged = curve.basis == Basis::counter && verdict_.method == Method::power;
    const Channel& channel =
        *header_.channel(device_, bridged ? Quantity::power : quantity_of(curve.basis));
    const Nanos step = std::max({channel.period, channel.averaging.value_or(0ns), unseen});
    // A long average has yet to show the run's last moments when it ends.
    if (info_.in_total && run_.end - header_.begin < (channel.trails() ? 10 : 5) * step) {
      warn("short-run", text("The readings of {} resolve only {}, so the figure for a run this "
                             "short includes what happened around it. Run for {} or more.",
                             id_, duration_text(step), duration_text(20 * step)));
    }
  }

  const Header& header_;
  const RunTally& run_;
  std::size_t device_;
  const DeviceInfo& info_;
  const DeviceTally& tally_;
  const Channel* counter_;
  const std::string& id_;
  Verdict verdict_;
};

}  // namespace

Verdict judge(const Header& header, const RunTally& run, std::size_t device,
              const std::string& id) {
  return Judge(header, run, device, id).decide();
}

}  // namespace joulemark::detail::inline analysis_folder
