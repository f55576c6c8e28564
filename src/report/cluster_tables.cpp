#include "report/cluster_tables.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "analysis/share_account.h"
#include "base/text.h"

namespace joulemark::detail::inline report_folder {
namespace {

constexpr std::size_t most_device_rows = 40;

template <class Value>
void add_known(std::optional<Value>& sum, const std::optional<Value>& part) {
  if (part) sum = sum.value_or(Value{}) + *part;
}

void add_device(DeviceReport& sum, const DeviceReport& device) {
  add_known(sum.joules, device.joules);
  add_known(sum.mean_watts, device.mean_watts);
  sum.gap += device.gap;
  sum.shared = sum.shared || device.shared;
  if (const auto& band = device.band) {
    const Band before = sum.band.value_or(Band{});
    sum.band = {before.low + band->low, before.high + band->high};
  }
  if (const auto& part = device.share) {
    DeviceShare& share = sum.share ? *sum.share : sum.share.emplace();
    add_known(share.job, part->job);
    add_known(share.others, part->others);
    add_known(share.idle, part->idle);
    share.unattributed += part->unattributed;
    if (share.reason.empty()) share.reason = part->reason;
  }
}

}  // namespace

std::vector<DeviceReport> shown_devices(const Report& report) {
  const auto elsewhere = [&](const DeviceReport& device) {
    return device.host != report.devices.front().host;
  };
  if (report.devices.size() <= most_device_rows || std::ranges::none_of(report.devices, elsewhere))
    return report.devices;
  std::map<std::tuple<std::string, std::string, std::optional<Method>, bool>, std::size_t> places;
  std::vector<DeviceReport> sums;
  std::vector<int> counts;
  for (const DeviceReport& device : report.devices) {
    std::string id = device.id.substr(std::min(device.host.size() + 1, device.id.size()));
    id = id.substr(0, id.find('@'));
    const auto [place, added] =
        places.try_emplace({id, device.name, device.method, device.in_total}, sums.size());
    if (added)
      sums.push_back({.id = id,
                      .name = device.name,
                      .method = device.method,
                      .in_total = device.in_total,
                      .used = device.used});
    counts.resize(sums.size());
    ++counts[place->second];
    add_device(sums[place->second], device);
  }
  for (std::size_t index = 0; index < sums.size(); ++index)
    sums[index].id = text("{} x {}", counts[index], sums[index].id);
  return sums;
}

Table share_table(const Report& report, const Style& style) {
  Table table{{{"attributed to", "this job", "others", "idle", "unattributed", ""}}, "lrrrrl"};
  bool worth_showing = false;
  for (const DeviceReport& device : shown_devices(report)) {
    if (!device.share || !device.in_total) continue;
    const DeviceShare& share = *device.share;
    worth_showing = worth_showing || share.reason != too_short_for_shares;
    const auto cell = [&](std::optional<Joules> part) {
      return style.energy(part, device.method == Method::estimate);
    };
    table.rows.push_back({device.id, cell(share.job), cell(share.others), cell(share.idle),
                          share.reason.empty() ? "" : cell(share.unattributed), share.reason});
  }
  return worth_showing ? table : Table{};
}

Table rank_table(const Report& report, const Style& style) {
  constexpr std::size_t most_runs = 32;
  std::vector<RunReport> runs;
  if (report.runs.size() > 1 && report.runs.size() <= most_runs)
    std::ranges::copy_if(report.runs, std::back_inserter(runs),
                         [](const RunReport& run) { return run.rank.has_value(); });
  if (runs.empty()) return {};
  std::ranges::stable_sort(runs, {}, &RunReport::rank);
  const bool measured = has_measurement(report);
  Table table{{{"rank", "host", "time", "attributed", ""}}, "rlrrl"};
  for (const RunReport& run : runs) {
    const int status = run.exit_status.value_or(0);
    std::string end = status != 0 ? text("exit status {}", status) : "";
    if (!run.finished) end = "did not finish";
    table.rows.push_back({std::to_string(run.rank.value_or(0)), run.host,
                          duration_text(run.seconds),
                          run.job_joules ? style.energy(run.job_joules, !measured) : "", end});
  }
  return table;
}

}  // namespace joulemark::detail::inline report_folder
