#include "layers/rows.h"

#include <algorithm>

#include "regions/attribution.h"
#include "report/layer_names.h"
#include "report/own_parts.h"

namespace joulemark::detail::inline layers_folder {
namespace {

struct ModuleRows {
  std::vector<LayerRow> rows;
  std::vector<std::optional<std::size_t>> of_region;
};

void add_own(LayerRow& row, const std::string& id, Joules joules, bool estimated) {
  row.devices[id] += joules;
  row.self_joules += joules;
  if (estimated) row.self_estimated_joules += joules;
}

/// Whether a region stands within another of `row`, as when a module calls itself.
bool is_within(std::size_t row, std::optional<std::size_t> parent, const ModuleRows& modules,
               const std::vector<OwnPart>& parts) {
  while (parent && modules.of_region[*parent] != row) parent = parts[*parent].parent;
  return parent.has_value();
}

/// The seconds and joules of a `nested` region are already in the row.
void add_region(LayerRow& row, const RegionReport& region, bool nested) {
  row.count += region.count;
  if (!nested) {
    row.seconds += region.seconds;
    row.joules += region.joules.value_or(Joules{});
  }
  if (region.error_joules)
    row.error_joules = row.error_joules.value_or(Joules{}) + *region.error_joules;
  row.resolved = row.resolved && region.resolved;
  row.isolated = row.isolated && region.isolated;
}

/// One module may stand at several paths, if it is shared, or is called in several regions.
ModuleRows by_module(const Report& report, const BlockNames& blocks = {}) {
  ModuleRows result{.of_region = std::vector<std::optional<std::size_t>>(report.regions.size())};
  std::vector<LayerRow>& rows = result.rows;
  std::map<RegionName, std::size_t> places;
  std::vector<OwnPart> parts = own_layer_parts(report);
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const RegionReport& region = report.regions[index];
    if (!is_layer_or_activity(region)) continue;
    const std::string& name = blocks.of(region);
    const auto [place, added] =
        places.try_emplace({name, region.phase, region.module_type}, rows.size());
    const auto parent = parts[index].parent;
    const auto parent_row = parent ? result.of_region[*parent] : std::nullopt;
    if (added) {
      rows.push_back({.name = name,
                      .module_type = region.module_type,
                      .phase = region.phase,
                      .depth = parent_row ? rows[*parent_row].depth + 1 : 0,
                      .resolved = true,
                      .isolated = true});
    }
    LayerRow& row = rows[result.of_region[index].emplace(place->second)];
    add_region(row, region, is_within(place->second, parent, result, parts));
    row.self_seconds += std::chrono::round<Nanos>(parts[index].seconds);
    for (const DeviceReport& device : report.devices) {
      if (device.in_total && device.joules)
        add_own(row, device.id, parts[index].devices[device.id], device.method == Method::estimate);
    }
  }
  return result;
}

/// The row for what is in no layer.
void add_rest(std::vector<LayerRow>& rows, const Report& report) {
  LayerRow rest{.name = rest_name, .self_seconds = report.seconds};
  for (const LayerRow& row : rows)
    rest.self_seconds = std::max(rest.self_seconds - row.self_seconds, Seconds{});
  for (const DeviceReport& device : report.devices) {
    if (!device.in_total || !device.joules) continue;
    Joules left = device.joules.value_or(Joules{});
    for (LayerRow& row : rows) left = left - row.devices[device.id];
    add_own(rest, device.id, std::max(left, Joules{}), device.method == Method::estimate);
  }
  rest.seconds = rest.self_seconds;
  rest.joules = rest.self_joules;
  rows.push_back(std::move(rest));
}

/// Its name and phase.
std::pair<std::string, std::string> group_of(const LayerRow& row, Grouping grouping,
                                             const std::string& device) {
  const std::string part = row.phase.empty() ? rest_name : row.phase;
  if (grouping == Grouping::device) return {device, part};
  return {grouping == Grouping::type && !row.module_type.empty() ? row.module_type : part,
          row.phase};
}

/// A group is resolved, or isolated, if rows with nineteen twentieths of its energy are.
std::vector<LayerRow> grouped(const std::vector<LayerRow>& rows, Grouping grouping,
                              const Report& report) {
  struct Group {
    LayerRow row;
    Joules resolved;
    Joules isolated;
  };
  std::map<std::pair<std::string, std::string>, Group> groups;
  for (const LayerRow& row : rows) {
    for (const DeviceReport& device : report.devices) {
      if (!row.devices.contains(device.id)) continue;
      const auto key = group_of(row, grouping, device.id);
      Group& group =
          groups.try_emplace(key, Group{{.name = key.first, .phase = key.second}}).first->second;
      const Joules joules = row.devices.at(device.id);
      add_own(group.row, device.id, joules, device.method == Method::estimate);
      if (row.resolved) group.resolved += joules;
      if (row.isolated) group.isolated += joules;
      if (grouping != Grouping::device && device.id != row.devices.begin()->first) continue;
      group.row.self_seconds += row.self_seconds;
      // A phase may have several outermost rows, as the backward has the model's and the loss's.
      if (grouping == Grouping::type)
        group.row.count += row.count;
      else if (row.depth == 0)
        group.row.count = std::max(group.row.count, row.count);
    }
  }
  std::vector<LayerRow> result;
  for (auto& entry : groups) {
    LayerRow& row = result.emplace_back(std::move(entry.second.row));
    row.seconds = row.self_seconds;
    row.joules = row.self_joules;
    row.resolved = entry.second.resolved > row.joules * 0.95;
    row.isolated = entry.second.isolated > row.joules * 0.95;
  }
  std::ranges::stable_sort(result, std::greater{}, [](const LayerRow& row) {
    return std::pair(row.name != rest_name && row.phase != rest_name, row.joules);
  });
  return result;
}

}  // namespace

std::vector<LayerRow> layer_rows(const Report& report, Grouping grouping) {
  if (std::ranges::none_of(report.regions, is_layer_or_activity)) return {};
  std::vector<LayerRow> rows =
      by_module(report, grouping == Grouping::block ? BlockNames(report) : BlockNames()).rows;
  add_rest(rows, report);
  return grouping <= Grouping::block ? rows : grouped(rows, grouping, report);
}

namespace {

std::ptrdiff_t passes_in(const Report& report) {
  std::uint64_t count = 0;
  for (const RegionReport& region : report.regions) {
    if (region.phase == warm_up_phase ||
        (is_forward(region.phase) && !is_layer_or_activity(region)))
      count += region.count;
  }
  return static_cast<std::ptrdiff_t>(count);
}

}  // namespace

std::vector<PassPart> pass_parts(const Report& report) {
  if (!report.source) return {};
  Analysis analysis{.report = report, .placements = report.source->placements};
  analysis.report.regions.clear();
  attribute(analysis, {.every_call = true});
  std::map<std::string, const std::vector<CallEnergy>*> calls;
  std::vector<Nanos> starts;
  for (std::size_t index = 0; index < analysis.calls.size(); ++index) {
    const RegionReport& region = analysis.report.regions[index];
    calls[region.path] = &analysis.calls[index];
    if (!is_forward(region.phase) || is_layer_or_activity(region)) continue;
    for (const CallEnergy& call : analysis.calls[index]) starts.push_back(call.start);
  }
  std::ranges::sort(starts);
  // The marks of the first passes may have been folded into totals, and a warm-up has none.
  const std::ptrdiff_t folded = std::max<std::ptrdiff_t>(passes_in(report) - std::ssize(starts), 0);

  const ModuleRows modules = by_module(report);
  std::vector<PassPart> parts;
  for (std::size_t index = 0; index < report.regions.size(); ++index) {
    const RegionReport& region = report.regions[index];
    const auto row = modules.of_region[index];
    if (!row || !calls.contains(region.path) || region.phase == warm_up_phase) continue;
    const bool comes_first =
        region.phase == "data" || region.phase == "preprocess" || region.phase == "load";
    Joules fitted;
    Seconds time{};
    for (const CallEnergy& call : *calls[region.path]) {
      fitted += call.measured + call.estimated;
      time += call.length;
    }
    const double present = folded > 0 && region.seconds > time ? time / region.seconds : 1;
    // Isolation changes a region's energy, and each of its calls in proportion.
    const double scale =
        fitted > Joules{} ? present * (region.joules.value_or(Joules{}) / fitted) : 0;
    for (const CallEnergy& call : *calls[region.path]) {
      const auto begun = std::ranges::upper_bound(starts, call.start) - starts.begin();
      const auto pass = std::clamp<std::ptrdiff_t>(
          begun - (comes_first ? 0 : 1), 0, std::max<std::ptrdiff_t>(std::ssize(starts) - 1, 0));
      parts.push_back({static_cast<std::uint32_t>(pass + folded), static_cast<std::uint32_t>(*row),
                       call.length, (call.measured + call.estimated) * scale});
    }
  }
  const auto key = [](const PassPart& part) { return std::pair(part.pass, part.row); };
  std::ranges::sort(parts, {}, key);
  std::size_t kept = 0;
  for (const PassPart part : parts) {
    if (kept > 0 && key(parts[kept - 1]) == key(part)) {
      parts[kept - 1].seconds += part.seconds;
      parts[kept - 1].joules += part.joules;
    } else {
      parts[kept++] = part;
    }
  }
  parts.resize(kept);
  return parts;
}

}  // namespace joulemark::detail::inline layers_folder
