#include "regions/fit_model.h"

#include <cmath>
#include <numbers>
#include <unordered_map>
#include <utility>

#include "regions/utilization.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// The columns beside the levels. The roles with the most time get them.
constexpr std::size_t most_details = 96;

/// From `lead` before the first update to a period after the last reading.
Interval stretch_of(const Series& series, double lead) {
  const double period = seconds(series.period);
  const double first = seconds(series.updates.front().end - series.from);
  const double start = std::min(seconds(series.updates.front().start - series.from) - lead, 0.0);
  return {first - period * std::ceil((first - start) / period + 0.5),
          seconds(std::max(series.updates.back().end, series.to) - series.from) + period};
}

/// Slots say where in an update a change lies. For a counter and a long loop of short regions, that
/// makes no difference to their sums, and would take most of the time.
int slots_needed(const Series& series, const Cells& cells) {
  const bool loop = cells.size() > std::max(series.updates.size(), 50 * cells.roles.size());
  return series.cumulative && loop && series.updates.size() > 400 ? 1 : 4;
}

std::vector<double> cut_slots(const Series& series, const Cells& cells, int slots_per_update) {
  const double period = seconds(series.period);
  std::vector<double> edges{cells.edges.front()};
  const auto extend_to = [&](double end) {
    const double from = edges.back();
    const int count =
        slots_per_update * static_cast<int>(std::clamp((end - from) / period + 0.5, 1., 16.));
    for (int slot = 1; slot <= count; ++slot) edges.push_back(from + (end - from) * slot / count);
  };
  for (const Update& update : series.updates) extend_to(seconds(update.end - series.from));
  extend_to(cells.edges.back());
  return edges;
}

std::uint64_t key_of(const Cells::Role& role) {
  return (role.key + 2 * std::uint64_t{role.after}) * 2 + 1;
}

}  // namespace

FitModel::FitModel(const Series& readings, const Timeline& timeline, const SensorTraits& traits)
    : series(readings),
      period(seconds(readings.period)),
      mean_watts(std::max(readings.mean_watts, 1e-3)),
      contrast(0.4 * std::max({traits.swing.value, readings.peak_watts, 1.5 * mean_watts})),
      cells(timeline, readings.from, stretch_of(readings, seconds(traits.longest_averaging())),
            period),
      slots_per_update(slots_needed(readings, cells)),
      slots(cut_slots(readings, cells, slots_per_update)),
      makeups(cells.roles.size()) {
  const std::vector<bool> lone = add_levels(timeline);
  if (traits.idle) expect_levels(*traits.idle);
  add_details();
  add_slot_terms(add_cell_terms(lone));
  add_sensor_terms();
}

std::uint32_t FitModel::add_group(Family family, std::uint64_t key) {
  groups.push_back({family, key});
  return static_cast<std::uint32_t>(groups.size() - 1);
}

std::uint32_t FitModel::add_column(Family family, std::uint64_t key) {
  columns.push_back({add_group(family, key)});
  return static_cast<std::uint32_t>(columns.size() - 1);
}

/// Returns, for each role, whether its cells stand alone.
std::vector<bool> FitModel::add_levels(const Timeline& timeline) {
  struct Use {
    std::size_t cells = 0;
    double seconds = 0;
    std::optional<std::uint32_t> column;
  };
  std::unordered_map<PathId, Use> uses;
  for (const Cells::Role& role : cells.roles) {
    for (const Timeline::Owner& owner : timeline.owners(role.state)) {
      uses[owner.path].cells += role.count;
      uses[owner.path].seconds += role.seconds * owner.share;
    }
  }
  // Unmarked time has no level: it is what the levels are counted from.
  std::vector<std::pair<double, PathId>> ranked;
  for (const auto& [path, use] : uses) {
    if (path != 0 && use.cells > 1) ranked.emplace_back(use.seconds, path);
  }
  std::ranges::sort(ranked, std::greater{});
  ranked.resize(std::min(ranked.size(), most_levels));
  for (const auto& entry : ranked)
    uses[entry.second].column = add_column(Family::level, entry.second);

  std::vector<bool> lone(cells.roles.size());
  for (std::size_t role = 0; role < lone.size(); ++role) {
    for (const Timeline::Owner& owner : timeline.owners(cells.roles[role].state)) {
      const Use& use = uses[owner.path];
      if (use.column) {
        makeups[role].levels.emplace_back(*use.column, owner.share);
      } else if (owner.path != 0 && use.cells > 1) {
        makeups[role].unmodelled += owner.share;
      }
    }
    // Unmarked time never stands alone: it is the best guide to a short region beside it.
    lone[role] = cells.roles[role].state != 0 && !cells.roles[role].between() &&
                 !cells.roles[role].recurs() && makeups[role].unmodelled == 0;
  }
  return lone;
}

void FitModel::expect_levels(Watts idle) {
  const auto loop = contrast_from_utilization(series, cells, idle);
  for (std::size_t role = 0; loop && role < makeups.size(); ++role) {
    if (cells.roles[role].episode != loop->episode || cells.roles[role].between()) continue;
    for (const auto& level : makeups[role].levels) {
      columns[level.first].expected = loop->watts;
      columns[level.first].scale = 0.25;
    }
  }
}

void FitModel::add_details() {
  std::vector<std::uint32_t> ranked;
  std::unordered_map<StateId, int> variants;
  for (std::uint32_t role = 0; role < cells.roles.size(); ++role) {
    if (!cells.roles[role].recurs() || makeups[role].unmodelled > 0) continue;
    ranked.push_back(role);
    ++variants[cells.roles[role].state];
  }
  std::ranges::stable_sort(ranked, std::greater{},
                           [&](std::uint32_t role) { return cells.roles[role].seconds; });
  const std::size_t room = columns.size() + std::min(most_details, 16 + series.updates.size() / 5);
  for (const std::uint32_t number : ranked) {
    const Cells::Role& role = cells.roles[number];
    if (variants[role.state] > 1 && columns.size() < room)
      makeups[number].levels.emplace_back(add_column(Family::variant, key_of(role)), 1);
  }
  for (const std::uint32_t number : ranked) {
    const Cells::Role& role = cells.roles[number];
    Makeup& makeup = makeups[number];
    if (columns.size() >= room) break;
    const double mean = role.mean_length();
    if (role.squares / role.seconds > 1.01 * mean)
      makeup.slope = add_column(Family::slope, key_of(role));
    // In a long run of very short calls, trends cost much time and mend one block in many.
    const bool dense = slots_per_update == 1 && role.count > 2 * series.updates.size();
    if (!dense && role.count >= Cells::loop_count && role.span.length() > 200 * period) {
      makeup.trend = add_column(Family::variant, 0);
      columns.push_back(columns.back());
    }
    if (mean > 4 * burst_length) {
      makeup.bursts = add_column(Family::burst, key_of(role));
      add_column(Family::burst, key_of(role));
    }
    if (mean < period / 20) continue;
    // What lies between marks is often several things in a row.
    const bool between = role.between();
    makeup.shapes = between ? 8 : 3;
    makeup.first_shape = static_cast<std::uint32_t>(columns.size());
    const std::uint32_t group = add_group(Family::shape, key_of(role));
    for (std::uint32_t waves = 1; waves <= makeup.shapes; ++waves)
      columns.push_back({group, (between ? 4 : 1.0) / (waves * waves)});
  }
}

/// Returns the times of the terms in the family `turn`.
std::vector<double> FitModel::add_cell_terms(const std::vector<bool>& lone) {
  std::vector<double> times;
  std::size_t turn = 0;
  for (std::uint32_t cell = 1; cell < cells.size(); ++cell) {
    bool turns = turn < cells.turns.size() && cells.turns[turn] == cell;
    if (turns) ++turn;
    if (!turns && !cells.role(cell - 1).lasting && !cells.role(cell).lasting) continue;
    const auto single = [&](std::uint32_t side) {
      return cells.role(side).lasting && !cells.role(side).recurs();
    };
    turns = turns || single(cell - 1) || single(cell);
    terms.push_back({Form::cell_on, cell, add_group(turns ? Family::turn : Family::edge)});
    if (turns) times.push_back(cells.edges[cell]);
  }
  std::vector<std::optional<std::uint32_t>> call_groups(cells.roles.size());
  for (std::uint32_t cell = 0; cell < cells.size(); ++cell) {
    const std::uint32_t role = cells.role_of[cell];
    if (cells.roles[role].lasting) continue;
    if (lone[role]) {
      // Its region's level, if it has one, says most of what there is to say.
      terms.push_back(
          {Form::cell, cell, add_group(Family::lone), makeups[role].levels.empty() ? 1.F : 0.1F});
    } else if (cells.interval(cell).length() >= period / 4) {
      std::optional<std::uint32_t>& group = call_groups[role];
      if (!group) group = add_group(Family::call, key_of(cells.roles[role]));
      terms.push_back({Form::cell, cell, *group});
    }
  }
  return times;
}

/// Power wanders in proportion to itself. These are the factors of each slot's variances.
std::vector<double> FitModel::loads() const {
  std::vector<double> result;
  auto update = series.updates.begin();
  for (const double start : std::span(slots).first(slots.size() - 1)) {
    while (update + 1 != series.updates.end() && seconds(update->end - series.from) <= start)
      ++update;
    result.push_back(std::clamp(std::pow(update->watts / mean_watts, 2), 0.1, 4.0));
  }
  return result;
}

void FitModel::add_slot_terms(const std::vector<double>& turns) {
  const std::vector<double> load = loads();
  const auto quarters = [&](std::uint32_t slot) {
    return 4 * (slots[slot + 1] - slots[slot]) / period;
  };
  terms.push_back({Form::slot_on, 0, add_group(Family::base)});
  std::uint32_t group = 0;
  bool settling = false;
  for (std::uint32_t slot = 1; slot < load.size(); ++slot) {
    // The readings cannot tell in which slot of an update a change lies, so those share a variance.
    if (slot == 1 || slot % slots_per_update == 0) {
      const auto turn = std::ranges::lower_bound(turns, slots[slot] - 3 * period);
      settling = turn != turns.end() && *turn < slots[slot] + 1.5 * period;
      group = add_group(settling ? Family::settling : Family::drift);
    }
    terms.push_back({Form::slot_on, slot, group,
                     static_cast<float>(quarters(slot - 1) * (settling ? 1 : load[slot]))});
  }

  // Flutter differs from one kind of work to the next, so each part of the time has a variance.
  auto next_turn = turns.begin();
  double since = -HUGE_VAL;
  for (std::uint32_t slot = 0; slot < load.size(); ++slot) {
    const auto passed =
        std::exchange(next_turn, std::upper_bound(next_turn, turns.end(), slots[slot]));
    if (slots[slot] - since > (passed == next_turn ? 16 : 3) * period) {
      group = add_group(Family::flutter);
      since = slots[slot];
    }
    terms.push_back(
        {Form::slot, slot, group, static_cast<float>(load[slot] / std::max(quarters(slot), 0.25))});
  }
}

/// What an error in the time of an update does, in parts of the mean power for each period.
double FitModel::jitter_effect(std::size_t update) const {
  const double watts = series.updates[update].watts;
  const double next = series.updates[update + 1].watts;
  if (series.cumulative) {
    // A counter's steps are timed far better than readings, or else to within their slack.
    const double sureness =
        series.on_grid ? 0.05 : 0.1 + 12 * series.updates[update].slack / period;
    return sureness * (watts + next) / 2 / mean_watts;
  }
  if (update == 0) return 0;
  const double slope = std::hypot(watts - series.updates[update - 1].watts, next - watts) /
                       std::numbers::sqrt2 / mean_watts;
  // On a grid, a sharp edge must not pass for a late update.
  return series.on_grid ? std::min(slope, 0.15) : slope;
}

void FitModel::add_sensor_terms() {
  const std::uint32_t noise = add_group(Family::noise);
  for (std::uint32_t i = 0; i < series.updates.size(); ++i) {
    // A counter has next to none.
    const double length = seconds(series.updates[i].end - series.updates[i].start);
    const double size = series.cumulative ? 0.1 * period / std::max(length, period / 100) : 1;
    terms.push_back({Form::update, i, noise, static_cast<float>(size * size)});
  }
  const std::uint32_t fault = add_group(Family::fault);
  for (std::uint32_t i = 0; i < series.updates.size(); ++i) {
    if (const double size = series.updates[i].suspicion / mean_watts; size > 0)
      terms.push_back({Form::faulty_update, i, fault, static_cast<float>(size * size)});
  }
  for (std::uint32_t i = 0; i + 1 < series.updates.size(); ++i) {
    const double effect = jitter_effect(i);
    if (effect == 0) continue;
    terms.push_back({series.cumulative ? Form::handover : Form::update, i,
                     add_group(Family::jitter), static_cast<float>(effect * effect)});
  }
}

}  // namespace joulemark::detail::inline regions_folder
