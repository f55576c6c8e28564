#include "analysis/ranks.h"

#include "analysis/share_account.h"
#include "base/text.h"

namespace joulemark::detail::inline analysis_folder {
namespace {

/// For each launch of several ranks, by its name and size: the indices of its runs, by rank.
using Launches = std::map<std::pair<std::string, int>, std::multimap<int, std::size_t>>;

Launches launches_in(const Analysis& analysis) {
  Launches launches;
  for (std::size_t run = 0; run < analysis.placements.size(); ++run) {
    const Header& header = analysis.placements[run].run->header();
    if (header.rank && header.ranks && *header.ranks > 1)
      launches[{header.launch, *header.ranks}].emplace(*header.rank, run);
  }
  return launches;
}

/// Such as "1" and "4-7".
std::vector<std::string> missing_ranks(const std::multimap<int, std::size_t>& runs, int size) {
  std::vector<std::string> ranges;
  int next = 0;
  const auto skip_to = [&](int rank) {
    if (rank > next)
      ranges.push_back(rank == next + 1 ? text("{}", next) : text("{}-{}", next, rank - 1));
    next = std::max(next, rank + 1);
  };
  for (const auto& entry : runs) skip_to(std::min(entry.first, size));
  skip_to(size);
  return ranges;
}

/// The least number of nodes that a command tells torchrun to use; 0 if it does not.
int nodes_wanted(const std::vector<std::string>& command) {
  std::string line = join(command, " ");
  if (!contains(line, "torchrun") && !contains(line, "torch.distributed.")) return 0;
  std::ranges::replace_if(line, [](char c) { return c == '=' || c == ':'; }, ' ');
  const std::vector<std::string> words = split(line, ' ');
  const auto option = std::ranges::find(words, "--nnodes");
  return words.end() - option > 1 ? number_after(*(option + 1), "").value_or(0) : 0;
}

/// A recorder around torchrun knows of no ranks, but its command says how many nodes there are.
std::optional<std::string> missing_nodes(const Analysis& analysis) {
  int wanted = 0;
  int found = 0;
  for (const RunPlacement& placement : analysis.placements) {
    const int nodes = nodes_wanted(placement.run->header().command);
    wanted = std::max(wanted, nodes);
    found += nodes > 0 ? 1 : 0;
  }
  if (found >= wanted) return std::nullopt;
  return text("{} of torchrun's {} nodes", wanted - found, wanted);
}

/// Its boot id, since all hosts with the same one share a clock.
using Machine = std::string;

const Machine& machine_of(const RunPlacement& placement) { return placement.run->header().boot; }

/// A rank that ran on two machines was started twice, so these runs were not all at one time.
bool has_moved_rank(const Analysis& analysis, const std::multimap<int, std::size_t>& runs) {
  return std::ranges::adjacent_find(runs, [&](const auto& first, const auto& second) {
           return first.first == second.first && machine_of(analysis.placements[first.second]) !=
                                                     machine_of(analysis.placements[second.second]);
         }) != runs.end();
}

/// Ranks begin and end together. If a host did both early, or both late, its clock is off by the
/// lesser difference. Within a second, that cannot be told from a slow launch.
Nanos clock_error(const Extent& extent, const Extent& reference) {
  const Nanos at_begin = extent.begin - reference.begin;
  const Nanos at_end = extent.end - reference.end;
  if (std::min(at_begin, at_end) > 1s) return std::min(at_begin, at_end);
  return std::max(at_begin, at_end) < -1s ? std::max(at_begin, at_end) : 0ns;
}

}  // namespace

void align_clocks(Analysis& analysis) {
  std::map<Machine, Nanos> errors;
  std::vector<std::string> moved;
  for (const auto& launch : launches_in(analysis)) {
    if (has_moved_rank(analysis, launch.second)) continue;
    std::map<Machine, Extent> extents;
    std::map<Machine, std::string> hosts;
    for (const auto& entry : launch.second) {
      const RunPlacement& placement = analysis.placements[entry.second];
      hosts.try_emplace(machine_of(placement), placement.run->header().host);
      const Extent extent{placement.run->header().begin + placement.offset,
                          placement.end + placement.offset};
      Extent& all = extents.try_emplace(machine_of(placement), extent).first->second;
      all = {std::min(all.begin, extent.begin), std::max(all.end, extent.end)};
    }
    const Machine first = machine_of(analysis.placements[launch.second.begin()->second]);
    const Nanos first_error = errors[first];
    for (const auto& [machine, extent] : extents) {
      const Nanos error = clock_error(extent, extents.at(first));
      const Nanos whole = std::clamp(error + first_error, -latest_time / 2, latest_time / 2);
      if (errors.try_emplace(machine, whole).second && error != 0ns)
        moved.push_back(
            text("{} ({}{})", hosts[machine], error > 0ns ? "+" : "-", duration_text(abs(error))));
    }
  }
  if (moved.empty()) return;
  Nanos earliest = Nanos::max();
  for (RunPlacement& placement : analysis.placements) {
    placement.offset -= errors[machine_of(placement)];
    earliest = std::min(earliest, placement.run->header().begin + placement.offset);
  }
  for (RunPlacement& placement : analysis.placements) placement.offset -= earliest;
  analysis.report.warnings.push_back(
      {"clocks-differ", text("By their clocks, these hosts began and ended apart from the first "
                             "rank, and were moved to it: {}. No energy depends on that.",
                             listed(moved))});
}

void check_ranks(Analysis& analysis) {
  Report& report = analysis.report;
  const Launches launches = launches_in(analysis);
  std::vector<std::string> missing;
  std::vector<std::string> failed;
  for (const auto& [launch, runs] : launches) {
    if (const auto ranges = missing_ranks(runs, launch.second); !ranges.empty())
      missing.push_back(text("rank {} of {}{}", listed(ranges), launch.second,
                             launches.size() > 1 ? " in one launch" : ""));
    for (const auto& [rank, index] : runs) {
      const RunReport& run = report.runs[index];
      if (const int status = run.exit_status.value_or(0); status != 0)
        failed.push_back(text("rank {} on {} (exit status {})", rank, run.host, status));
    }
  }
  if (!failed.empty()) {
    report.warnings.insert(
        report.warnings.begin(),
        {"rank-failed",
         text("The command failed or was killed in {}. Its energy until then is counted.",
              listed(failed))});
  }
  if (const auto nodes = missing_nodes(analysis); nodes && missing.empty())
    missing.push_back(*nodes);
  if (missing.empty()) return;
  report.complete = false;
  for (DeviceReport& device : report.devices) {
    if (device.share)
      doubt_others(*device.share, device.joules.value_or(Joules{}), "a rank is missing");
  }
  report.warnings.insert(
      report.warnings.begin(),
      {"rank-missing", text("There is no recording of {}, so the total lacks any device that only "
                            "they used. All ranks must record, into a folder that all hosts share.",
                            listed(missing))});
}

}  // namespace joulemark::detail::inline analysis_folder
