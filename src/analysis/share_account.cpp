#include "analysis/share_account.h"

#include "analysis/analysis.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

/// For a run whose energy another one has counted: the best curve that it has itself.
std::optional<ShareTotals> own_totals(const DeviceTally& tally) {
  for (const CurveTotals& curve : tally.curves) {
    if (curve.share && curve.share->job > Joules{}) return curve.share;
  }
  return tally.curves.empty() ? std::nullopt : tally.curves.front().share;
}

}  // namespace

Nanos ShareAccount::counted_until(const Header& header) const {
  Nanos until = Nanos::min();
  for (const std::string& scope : header.scopes) {
    if (const auto found = counted_until_.find(scope); found != counted_until_.end())
      until = std::max(until, found->second);
  }
  return until;
}

std::optional<Joules> ShareAccount::add(const Header& header, const RunTally& run,
                                        std::size_t device, const CurveTotals* counted, Nanos end) {
  const DeviceInfo& info = header.devices[device];
  const auto unknown = [&](const std::string& why) {
    if (reason_.empty()) reason_ = why;
    incomplete_ = true;
    return std::nullopt;
  };
  ++runs_;
  if (!run.closed && !run.live) unknown("a rank's recorder did not finish");
  if (header.scopes.empty()) return unknown("a run did not record shares");
  Nanos& until = counted_until_.try_emplace(header.scopes.front(), end).first->second;
  until = std::max(until, end);
  if (!info.share_error.empty()) return unknown(info.share_error);
  // A GPU's driver tells of its processes between one and six times a second.
  if (run.end - header.begin < (kind_of(info.id) == "gpu" ? 1s : 200ms))
    return unknown(too_short_for_shares);
  const bool only_estimated = info.model && !info.model->reason.empty();
  if (only_estimated && info.model->idle == info.model->full) {  // It is the same whatever runs.
    if (counted != nullptr) sum_.idle += counted->joules;
    return Joules{};
  }
  if (counted != nullptr && counted->basis == Basis::estimate && !only_estimated)
    return unknown("its counter failed");
  const DeviceTally& tally = run.devices[device];
  if (!tally.share_fault.empty()) unknown(tally.share_fault);
  const auto totals = counted != nullptr ? counted->share : own_totals(tally);
  if (!totals) return unknown("its activity was not recorded");
  if (counted != nullptr) {
    sum_.busy += totals->busy;
    sum_.idle += totals->idle;
  }
  sum_.job += totals->job;
  return totals->job;
}

std::optional<DeviceShare> ShareAccount::of(Joules total) const {
  if (counted_until_.empty()) return std::nullopt;
  const std::string reason = reason_.empty() ? "its activity was not read all the time" : reason_;
  const Joules known = sum_.busy + sum_.idle;
  // From a small part of the time, the job's figure would mislead.
  if (known < total * 0.5 || known <= Joules{})
    return DeviceShare{.unattributed = total, .reason = reason};
  const bool whole = known >= total * (1 - 1e-6);
  const Joules attributed = whole ? total : known;
  // The ranks' recorders each read at their own times, so their sum may be a little too high.
  // And what rounding alone leaves of a part is nothing.
  const auto up_to = [&](Joules part, Joules most) {
    if (part < total * 1e-9) return Joules{};
    return part > most - total * 1e-9 ? most : part;
  };
  const Joules job = up_to(sum_.job, attributed);
  const Joules idle = up_to(sum_.idle, attributed - job);
  DeviceShare share{job, attributed - job - idle, idle, total - attributed, whole ? "" : reason};
  if (incomplete_ && runs_ > 1) doubt_others(share, total, reason);
  return share;
}

void doubt_others(DeviceShare& share, Joules total, const std::string& reason) {
  if (share.others <= Joules{}) return;
  share.unattributed += std::exchange(share.others, std::nullopt).value_or(Joules{});
  share.reason = reason;
  if (share.unattributed > total * 0.5) share = {.unattributed = total, .reason = reason};
}

bool is_attributed(const DeviceReport& device) {
  const auto& share = device.share;
  return share && share->job && share->unattributed <= device.joules.value_or(Joules{}) * 0.05;
}

std::optional<Joules> job_joules(const Report& report) {
  const bool measured = has_measurement(report);
  std::optional<Joules> sum;
  for (const DeviceReport& device : report.devices) {
    if (!is_compared(device, measured)) continue;
    if (!is_attributed(device)) return std::nullopt;
    sum = sum.value_or(Joules{}) + device.share.value_or(DeviceShare{}).job.value_or(Joules{});
  }
  return sum;
}

}  // namespace joulemark::detail::inline analysis_folder
