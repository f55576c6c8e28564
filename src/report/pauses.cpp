#include "report/pauses.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

#include "analysis/analysis.h"
#include "base/text.h"
#include "report/own_parts.h"
#include "report/region_table.h"
#include "report/work.h"

namespace joulemark::detail::inline report_folder {
namespace {

/// Whether people who give code this name mean such a pause.
bool is_name_of(PauseKind kind, std::string_view name) {
  std::string letters;
  for (const char c : lower(name.substr(name.rfind('.') + 1))) {
    if (std::isalpha(static_cast<unsigned char>(c)) != 0) letters += c;
  }
  const std::string_view known =
      kind == PauseKind::data
          ? " data loader dataloader dataload dataloading loaddata loadbatch getbatch nextbatch "
            "fetchbatch readbatch datawait waitfordata waitforbatch "
          : " checkpoint checkpoints checkpointing ckpt save savecheckpoint saveckpt savemodel "
            "savestate savepretrained writecheckpoint ";
  return !letters.empty() && contains(known, " " + letters + " ");
}

/// One call is a program's start or its end. So is one checkpoint, though it may have several
/// files.
bool is_habit(PauseKind kind, const Report& report, std::size_t index) {
  const RegionReport& region = report.regions[index];
  if (region.count < 2) return false;
  if (kind == PauseKind::data || region.count > 10 || !report.source ||
      index >= report.source->calls.size() || report.source->calls[index].size() < region.count)
    return true;
  const auto [first, last] =
      std::ranges::minmax(report.source->calls[index], {}, &CallEnergy::start);
  return last.start + last.length - first.start > 1.2 * region.seconds;
}

bool is_pause(PauseKind kind, const RegionReport& region,
              const std::set<const RegionReport*>& waits) {
  if (region.phase.empty()) return waits.contains(&region) || is_name_of(kind, region.name);
  return kind == PauseKind::data ? region.phase == "data" || region.phase == "preprocess"
                                 : region.phase == "save";
}

/// A thread that loads or saves beside the work shares its time with that work's regions.
bool ran_beside_others(std::span<const RegionReport> from_it) {
  const RegionReport& region = from_it.front();
  Joules own = region.self_joules.value_or(Joules{});
  for (const RegionReport& inner : from_it.subspan(1)) {
    if (inner.depth <= region.depth) break;
    own += inner.self_joules.value_or(Joules{});
  }
  return own < region.joules.value_or(Joules{}) * 0.8;
}

/// A profiler's phases and the user's regions may mark the same pause, so each kind is summed
/// alone.
Pause of_regions(PauseKind kind, const Report& report, bool with_phase) {
  const std::vector<OwnPart> parts = own_parts(report);
  std::vector<bool> within(parts.size());
  std::set<const RegionReport*> waits;
  for (const std::size_t step : costliest_regions(report, kind == PauseKind::data ? 100 : 0))
    waits.insert(wait_before(report, report.regions[step]));
  Pause pause;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const RegionReport& region = report.regions[index];
    const auto parent = parts[index].parent;
    within[index] = parent && within[*parent];
    const bool recurs = is_habit(kind, report, index);
    const bool counts = recurs || (with_phase && kind == PauseKind::data);
    if (within[index] || region.phase.empty() == with_phase || !is_pause(kind, region, waits) ||
        !counts || (!with_phase && ran_beside_others(std::span(report.regions).subspan(index))))
      continue;
    within[index] = true;
    if (std::ranges::count(pause.names, in_quotes(region.name)) == 0)
      pause.names.push_back(in_quotes(region.name));
    pause.joules += region.joules.value_or(Joules{});
    if (recurs) pause.recurring += region.joules.value_or(Joules{});
    pause.count += region.count;
    pause.seconds += region.seconds;
    // Two errors must stay within a fifth of the figure.
    pause.resolved = pause.resolved && region.error_joules.value_or(Joules{}) <=
                                           region.joules.value_or(Joules{}) * 0.1;
    for (const DeviceReport& device : report.devices) {
      const auto entry = region.devices.find(device.id);
      if (device.in_total && contains(device.id, "gpu:") && entry != region.devices.end())
        pause.gpu_joules += entry->second.value_or(Joules{});
    }
  }
  return pause;
}

/// The costliest one, since they may call each other.
Pause of_functions(PauseKind kind, const Report& report) {
  for (const FunctionReport& function : report.functions) {
    const std::string& file = function.file;
    const bool is_pytorchs =
        kind == PauseKind::data
            ? function.name == "__next__" && file.ends_with("/data/dataloader.py")
            : function.name == "save_file" && contains(file, "/safetensors/");
    // PyTorch's own `checkpoint` recomputes activations.
    if (is_pytorchs ||
        (is_name_of(kind, function.name) && !file.ends_with("/utils/checkpoint.py"))) {
      return {.names = {in_quotes(function.name)},
              .joules = function.joules,
              .seconds = function.seconds,
              .resolved = !function.by_time};
    }
  }
  return {};
}

}  // namespace

std::optional<Pause> pause_for(PauseKind kind, const Report& report) {
  Pause pause = std::ranges::max({of_regions(kind, report, true), of_regions(kind, report, false)},
                                 {}, &Pause::joules);
  if (pause.names.empty()) pause = of_functions(kind, report);
  return pause.names.empty() ? std::nullopt : std::optional(pause);
}

}  // namespace joulemark::detail::inline report_folder
