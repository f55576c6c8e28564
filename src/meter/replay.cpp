#include "meter/replay.h"

#include "base/text.h"
#include "load/load.h"
#include "regions/resolution.h"

namespace joulemark::detail::inline meter_folder {
Replay::Replay(const Path& path, bool match_names)
    : path_(path), log_(read_window_log(path)), played_{log_.devices}, match_names_(match_names) {
  for (std::size_t row = 0; row < log_.windows.size(); ++row) {
    waiting_[std::string(match_names ? trim(log_.windows[row].name) : "")].push_back(row);
  }
}

void Replay::check_devices(const std::string& devices) const {
  std::vector<DeviceInfo> logged;
  for (const std::string& id : log_.devices) logged.push_back({.id = id});
  if (const auto selector = unmatched(parse_selectors(devices), logged)) {
    throw Error(text("{} has no device {}", in_quotes(path_.native()), in_quotes(*selector)),
                "Choose from " + join(log_.devices, ", "));
  }
}

std::pair<Seconds, WindowResult> Replay::play(const std::string& name, const std::string& devices) {
  std::deque<std::size_t>& rows = waiting_[std::string(match_names_ ? trim(name) : "")];
  if (rows.empty()) {
    throw Error(text("{} has no window left for {}", in_quotes(path_.native()), in_quotes(name)),
                "Use the names and the number of windows that were logged");
  }
  StatedSpan& window = played_.windows.emplace_back(log_.windows[rows.front()]);
  rows.pop_front();
  window.name = name;
  WindowResult result;
  result.resolved = true;
  for (std::size_t device = 0; device < log_.devices.size(); ++device) {
    if (!selects(parse_selectors(devices), {.id = log_.devices[device]})) continue;
    const std::optional<Joules> joules = result.devices[log_.devices[device]] =
        window.joules[device];
    if (joules) add_part(result, *joules, false);
    // Zeus logs 0 J for a window that no update of the counter fell into.
    result.resolved = result.resolved && joules > Joules{} && window.length >= 100ms;
  }
  result.whole_joules = result.joules;
  result.resolved = result.resolved && result.joules;
  if (!result.resolved) {
    result.warnings.push_back(result.joules ? too_short_warning(in_quotes(name), 100ms)
                                            : region_gap_warning(in_quotes(name)));
  }
  return {window.length, result};
}

std::map<std::string, std::optional<Watts>> Replay::power() const {
  std::map<std::string, std::optional<Watts>> powers;
  for (const std::string& id : log_.devices) powers[id];
  if (log_.windows.empty()) return powers;
  const StatedSpan& window =
      played_.windows.empty() ? log_.windows.front() : played_.windows.back();
  for (std::size_t device = 0; device < log_.devices.size() && window.length > 0ns; ++device) {
    if (const auto joules = window.joules[device])
      powers[log_.devices[device]] = *joules / window.length;
  }
  return powers;
}

Report Replay::report() const {
  if (played_.windows.empty()) throw Error("no window has been played", "Begin and end one first");
  return finished_report(analyze(Recording{{as_run(played_)}}));
}

}  // namespace joulemark::detail::inline meter_folder
