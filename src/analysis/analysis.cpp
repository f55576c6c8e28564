#include "analysis/analysis.h"

#include <set>

#include "analysis/job_gpus.h"
#include "analysis/ranks.h"
#include "analysis/share_account.h"
#include "analysis/verdict.h"
#include "base/text.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

/// One physical device, across runs.
struct Account {
  DeviceReport report;
  Nanos counted_until = Nanos::min();  ///< On the recording's timeline.
  Nanos covered{};
  Band band;
  bool banded = false;
  Joules idle_joules;
  Nanos idle{};
  Status status;
  std::vector<int> cpus;  ///< Of an estimate.
  std::string boot;       ///< Of the latest run.
  ShareAccount share;
};

void fill_status(const Status& status, DeviceReport& device) {
  device.mean_utilization_percent = status[Quantity::utilization].mean();
  device.mean_memory_bytes = status[Quantity::memory].mean();
  device.peak_memory_bytes = status[Quantity::memory].peak;
  device.peak_temperature_celsius = status[Quantity::temperature].peak;
  device.mean_clock_mhz = status[Quantity::clock].mean();
  if (const Statistic& throttle = status[Quantity::throttle]; throttle.peak) {
    device.throttled = Seconds(throttle.integral);
  }
}

/// For which at least one run was recording.
Seconds time_covered(const std::vector<RunPlacement>& placements) {
  std::multimap<Nanos, Nanos> extents;
  for (const RunPlacement& placement : placements)
    extents.emplace(placement.run->header().begin + placement.offset,
                    placement.end + placement.offset);
  Seconds sum{};
  Nanos until = Nanos::min();
  for (const auto& [begin, end] : extents) {
    const Nanos from = std::max(until, begin);
    until = std::max(from, end);
    sum += until - from;
  }
  return sum;
}

void add_run_shares(Analysis& analysis) {
  Report& report = analysis.report;
  const bool measured = has_measurement(report);
  for (std::size_t run = 0; run < report.runs.size(); ++run) {
    std::optional<Joules>& sum = report.runs[run].job_joules;
    for (const Contribution& part : analysis.placements[run].devices) {
      const DeviceReport& device = report.devices[part.index];
      if (!is_compared(device, measured)) continue;
      if (!part.job_joules || !is_attributed(device)) {
        sum.reset();
        break;
      }
      sum = sum.value_or(Joules{}) + *part.job_joules;
    }
  }
}

void add_totals(Analysis& analysis, const std::set<std::string>& known_unused) {
  leave_out_unused_gpus(analysis, known_unused);
  Report& report = analysis.report;
  for (const DeviceReport& device : report.devices) {
    if (device.in_total && device.joules)
      add_part(report, *device.joules, device.method == Method::estimate);
  }
  report.unmarked_joules = report.joules;
  add_run_shares(analysis);
}

Labels common_labels(const std::vector<RunReport>& runs) {
  Labels labels;
  std::set<std::string> disputed;
  for (const RunReport& run : runs) {
    for (const auto& [key, value] : run.labels) {
      if (labels.emplace(key, value).first->second != value) disputed.insert(key);
    }
  }
  for (const std::string& key : disputed) labels.erase(key);
  return labels;
}

/// Takes runs in the order in which they began.
class Ledger {
 public:
  explicit Ledger(bool several_hosts) : several_hosts_(several_hosts) {}

  /// Places the run on the timeline, and finds from when each of its devices is not yet counted.
  RunPlacement placement(std::shared_ptr<const Run> run, Nanos offset) {
    RunPlacement placement{.run = std::move(run), .offset = offset};
    const Header& header = placement.run->header();
    for (const DeviceInfo& info : header.devices) {
      const std::size_t index = account_of(header, info, header.begin + offset);
      const Nanos counted = std::max(accounts_[index].counted_until, header.begin + offset);
      const Nanos job_counted =
          std::max(accounts_[index].share.counted_until(header), header.begin + offset);
      placement.devices.push_back(
          {.index = index, .from = counted - offset, .job_from = job_counted - offset});
    }
    return placement;
  }

  void add(RunPlacement placement, const RunTally& tally, const std::vector<Warning>& damage) {
    const Header& header = placement.run->header();
    placement.end = tally.end;
    placement.crashed = !tally.closed && !tally.live;
    for (const Warning& warning : header.warnings) warn(warning);
    for (const Warning& warning : tally.warnings) warn(warning);
    for (std::size_t device = 0; device < placement.devices.size(); ++device) {
      book(header, tally, device, placement);
      Contribution& part = placement.devices[device];
      part.job_joules = accounts_[part.index].share.add(
          header, tally, device, part.basis ? tally.devices[device].curve(*part.basis) : nullptr,
          tally.end + placement.offset);
    }
    add_damage(damage);
    Report& report = analysis_.report;
    report.timed = report.timed && header.timed;
    report.runs.push_back({header.host, header.rank, header.command, tally.exit_status,
                           header.labels, tally.end - header.begin, tally.closed});
    if (placement.crashed) {
      report.complete = false;
      warn({"incomplete",
            text("The run on {}{} did not finish: it is still going, or its recorder was killed. "
                 "The figures cover its first {}.",
                 header.host, header.rank ? text(" (rank {})", *header.rank) : "",
                 duration_text(tally.end - header.begin))});
    }
    analysis_.placements.push_back(std::move(placement));
  }

  void add_damage(const std::vector<Warning>& damage) {
    for (const Warning& warning : damage) warn(warning);
    if (!damage.empty()) analysis_.report.complete = false;
  }

  /// It has the devices, but no totals yet.
  Analysis finish() && {
    Report& report = analysis_.report;
    for (Account& account : accounts_) {
      DeviceReport& device = account.report;
      if (device.joules) device.mean_watts = *device.joules / account.covered;
      if (account.banded) device.band = account.band;
      fill_status(account.status, device);
      if (device.joules && device.mean_utilization_percent) {
        device.low_utilization_joules = account.idle_joules;
        device.low_utilization = account.idle;
      }
      if (device.gap > 0s && (device.in_total || device.joules)) report.complete = false;
      if (device.in_total && device.joules) device.share = account.share.of(*device.joules);
      report.devices.push_back(std::move(device));
    }
    for (const auto& [code, count] : warning_counts_) {
      if (count > most_alike)
        report.warnings.push_back(
            {code, text("{} more warnings are of the kind {}.", count - most_alike, code)});
    }
    align_clocks(analysis_);
    report.seconds = time_covered(analysis_.placements);
    report.labels = common_labels(report.runs);
    return std::move(analysis_);
  }

 private:
  /// A thousand hosts may each have the same to say.
  static constexpr std::size_t most_alike = 8;

  void warn(const Warning& warning) {
    for (const char* lack :
         {"gpu-unavailable", "left-running", "marks-lost", "recording-partial"}) {
      if (warning.code == lack) analysis_.report.complete = false;
    }
    if (!said_.insert(warning.message).second) return;
    if (!several_hosts_ || ++warning_counts_[warning.code] <= most_alike)
      analysis_.report.warnings.push_back(warning);
  }

  std::size_t account_of(const Header& header, const DeviceInfo& info, Nanos begin) {
    const bool only_estimated = info.model && !info.model->reason.empty();
    // Containers on one machine each have a name of their own, and see the same hardware.
    const bool of_kernel =
        !header.imported() && !only_estimated && (header.kernel_sensors || !info.uuid.empty());
    const std::string& host =
        of_kernel ? hosts_.try_emplace(header.boot, header.host).first->second : header.host;
    // Logs do not know their host, but a UUID that is not blanked out still names one card.
    const bool anywhere =
        header.imported() && info.uuid.find_first_of("123456789abcdef") != std::string::npos;
    std::vector<std::size_t>& known =
        index_[{anywhere ? "" : host, info.uuid.empty() ? info.id : info.uuid}];
    const std::vector<int> cpus = only_estimated ? info.model->cpus : std::vector<int>{};
    std::ranges::stable_partition(
        known, [&](std::size_t index) { return accounts_[index].boot == header.boot; });
    bool has_namesake = false;
    for (const std::size_t index : known) {
      Account& account = accounts_[index];
      if (!cpus.empty() && !account.cpus.empty() &&
          std::ranges::find_first_of(cpus, account.cpus) == cpus.end())
        continue;
      // Two boots at one time are two machines, whatever their names.
      if (!header.imported() && account.boot != header.boot && account.counted_until > begin) {
        has_namesake = true;
        continue;
      }
      account.boot = header.boot;
      if (!account.cpus.empty() && account.counted_until > begin &&
          !std::ranges::includes(account.cpus, cpus)) {
        warn({"estimates-overlap",
              text("Runs on {} were confined to CPUs that overlap in part, so the estimate lacks "
                   "some. Give them the same CPUs, or separate ones.",
                   header.host)});
      }
      // It is out of the total if any rank's device includes it.
      account.report.in_total = account.report.in_total && info.in_total;
      return index;
    }
    known.push_back(accounts_.size());
    std::string id = several_hosts_ ? header.host + "/" + info.id : info.id;
    // Ranks that are confined to different GPUs or CPUs may each call theirs number 0.
    if (!ids_.insert(id).second)
      id += "@" + (has_namesake   ? header.boot.substr(0, 8)
                   : cpus.empty() ? info.uuid
                                  : std::to_string(cpus.front()));
    accounts_.push_back({.report = {.id = id,
                                    .host = header.host,
                                    .name = info.name,
                                    .uuid = info.uuid,
                                    .sensor = info.backend,
                                    .in_total = info.in_total,
                                    .shared = info.shared},
                         .cpus = cpus,
                         .boot = header.boot});
    return known.back();
  }

  void book(const Header& header, const RunTally& tally, std::size_t device,
            RunPlacement& placement) {
    Contribution& contribution = placement.devices[device];
    if (contribution.from > header.begin && contribution.from >= tally.end) return;
    Account& account = accounts_[contribution.index];
    DeviceReport& report = account.report;
    const Verdict verdict = judge(header, tally, device, report.id);
    for (const Warning& warning : verdict.warnings) warn(warning);
    account.counted_until = tally.end + placement.offset;
    account.status.merge(tally.devices[device].status);
    report.gap += verdict.gap;
    if (report.error.empty()) report.error = verdict.error;
    const bool backup = verdict.basis() == Basis::backup_power;
    if (const Channel* power =
            header.channel(device, backup ? Quantity::backup_power : Quantity::power)) {
      report.sensor_window = power->averaging;
    }
    if (!verdict.curve) return;

    const CurveTotals& curve = *verdict.curve;
    contribution.basis = verdict.basis();
    contribution.joules = curve.joules;
    contribution.detail = verdict.detail;
    contribution.doubt = verdict.doubt;
    contribution.has_readings = verdict.has_readings;
    report.joules = report.joules.value_or(Joules{}) + curve.joules;
    // Across runs, a figure is only as good as its weakest part.
    report.method = std::max(report.method.value_or(Method::counter), verdict.method);
    report.rejected_readings += verdict.rejected;
    account.covered += curve.covered;
    const auto& model = header.devices[device].model;
    const bool modelled = model && curve.basis == Basis::estimate;
    account.banded = account.banded || modelled;
    account.idle_joules += curve.idle_joules;
    account.idle += curve.idle;
    account.band.low += curve.joules * (modelled ? model->low : 1);
    account.band.high += curve.joules * (modelled ? model->high : 1);
  }

  bool several_hosts_;
  Analysis analysis_;
  std::vector<Account> accounts_;
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> index_;
  std::set<std::string> ids_;
  std::set<std::string> said_;
  std::map<std::string, std::size_t> warning_counts_;
  std::map<std::string, std::string> hosts_;  ///< The first name of each boot's host.
};

struct PlacedRun {
  std::shared_ptr<const Run> run;
  Nanos begin{};  ///< As Unix time.
};

/// Runs of one boot are placed by their common clock, so that a stepped wall clock moves none.
std::vector<PlacedRun> in_order(const Recording& recording) {
  std::vector<PlacedRun> runs;
  std::map<std::string, Nanos> boot_times;
  for (const auto& run : recording.runs) {
    const Header& header = run->header();
    Nanos boot = header.wall_begin - header.begin;
    if (!header.imported()) boot = boot_times.emplace(header.boot, boot).first->second;
    runs.push_back({run, std::clamp(boot + header.begin, 0ns, latest_time)});
  }
  std::ranges::stable_sort(runs, {}, &PlacedRun::begin);
  return runs;
}

/// Nested recorders each hold a copy of the same marks.
void remove_copies(std::vector<Span>& spans) {
  const auto key = [](const Span& span) { return std::tuple(span.start, span.track, span.name); };
  std::ranges::stable_sort(
      spans, {}, [&](const Span& span) { return std::tuple(key(span), span.unfinished); });
  spans.erase(std::ranges::unique(spans, {}, key).begin(), spans.end());
}

}  // namespace

std::vector<std::vector<std::size_t>> by_clock(const Analysis& analysis) {
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> clocks;
  for (std::size_t run = 0; run < analysis.placements.size(); ++run) {
    const Header& header = analysis.placements[run].run->header();
    clocks[{header.host, header.boot}].push_back(run);
  }
  std::vector<std::vector<std::size_t>> groups;
  for (auto& entry : clocks) groups.push_back(std::move(entry.second));
  return groups;
}

Marks marks_of(const Analysis& analysis, const std::vector<std::size_t>& runs) {
  Marks marks;
  std::size_t sources = 0;
  for (const std::size_t run : runs) {
    const RunPlacement& placement = analysis.placements[run];
    const std::size_t before = marks.spans.size();
    placement.run->read_marks({placement.run->header().begin, placement.end, placement.crashed},
                              marks);
    if (marks.spans.size() > before) ++sources;
  }
  if (sources > 1) remove_copies(marks.spans);
  return marks;
}

bool has_measurement(const Report& report) {
  return std::ranges::any_of(report.devices,
                             [](const DeviceReport& device) { return is_compared(device, true); });
}

std::optional<double> compared_joules(const Report& report) {
  const auto joules = has_measurement(report) ? report.measured_joules : report.estimated_joules;
  return joules ? std::optional(joules->value) : std::nullopt;
}

bool is_compared(const DeviceReport& device, bool measured) {
  return device.in_total && device.joules && (device.method != Method::estimate) == measured;
}

Analysis analyze(const Recording& recording) {
  const std::vector<PlacedRun> runs = in_order(recording);
  Ledger ledger(std::ranges::any_of(runs, [&](const PlacedRun& placed) {
    return placed.run->header().host != runs.front().run->header().host;
  }));
  for (const auto& [run, begin] : runs) {
    RunPlacement placement =
        ledger.placement(run, begin - runs.front().begin - run->header().begin);
    std::vector<CountedFrom> from;
    from.reserve(placement.devices.size());
    for (const Contribution& device : placement.devices)
      from.push_back({device.from, device.job_from});
    Tally tally(run->header(), from);
    const std::vector<Warning> damage = run->read_events(tally);
    ledger.add(std::move(placement), tally.result(), damage);
  }
  ledger.add_damage(recording.damage);
  Analysis analysis = std::move(ledger).finish();
  check_ranks(analysis);
  add_totals(analysis, {});
  return analysis;
}

Analysis analyze(const std::vector<TalliedRun>& runs, const std::set<std::string>& known_unused) {
  Ledger ledger(false);
  for (const auto& [run, tally] : runs) {
    ledger.add(ledger.placement(run, -runs.front().run->header().begin), tally, {});
  }
  Analysis analysis = std::move(ledger).finish();
  add_totals(analysis, known_unused);
  return analysis;
}

}  // namespace joulemark::detail::inline analysis_folder
