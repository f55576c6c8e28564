#pragma once

// The linear model behind the sensor fit. True power is a sum of terms of unknown size, and each
// update of the sensor is a known average of that power. docs/accuracy.md explains the method.
//
// A local term touches a few neighboring updates, so the updates' covariance is a band matrix, and
// a fit takes time linear in their number. A column is a term that recurs all through the stretch.

#include "regions/cells.h"
#include "regions/series.h"

namespace joulemark::detail::inline regions_folder {

/// What a term stands for. The terms of a family have a usual size in common.
enum class Family : std::uint8_t {
  base,      ///< The power at the start.
  drift,     ///< A lasting change at any time. Most are tiny, and a few are large.
  settling,  ///< Drift near a turn, where clocks rise or unmarked work begins a little earlier.
  flutter,   ///< A change that is over within a part of an update.
  noise,     ///< An error of one update.
  jitter,    ///< An error in the time of one update.
  fault,     ///< A false update, where only that can reconcile it with a long averaging.
  call,      ///< How one call differs from the others of its region.
  lone,      ///< A short cell that has no like.
  edge,      ///< A lasting change at a mark, between calls that recur.
  turn,      ///< The same, where an episode begins, or beside a long cell that has no like.
  // The rest are columns.
  level,    ///< A region's power.
  variant,  ///< How that differs in one episode, or after one inner region.
  slope,    ///< How it goes with the length of a call.
  burst,    ///< What each call draws just after its start, or just before its end.
  shape,    ///< How it varies from the start of each call to its end.
};
inline constexpr std::size_t family_count = 16;

/// A fit's cost grows with the square of its columns. Regions beyond these are split by time.
inline constexpr std::size_t most_levels = 128;

inline constexpr double burst_length = 0.035;  ///< In seconds.

/// The terms for one stretch of readings. They do not depend on the sensor's timing.
class FitModel {
 public:
  /// A slot is a part of the time between two updates.
  enum class Form : std::uint8_t { slot_on, slot, cell_on, cell, update, faulty_update, handover };

  struct Term {
    /// The `_on` forms last from the start of a slot or cell onward. A handover moves energy from
    /// one step of a counter to the next.
    Form form = Form::slot;
    std::uint32_t index = 0;  ///< Of the slot, cell or update.
    std::uint32_t group = 0;
    float scale = 1;  ///< Its variance, in parts of its group's.
  };
  /// Terms that have one variance.
  struct Group {
    Family family = Family::base;
    /// The same in every stretch, for a group that goes with a region. Otherwise 0.
    std::uint64_t key = 0;
  };
  struct Column {
    std::uint32_t group = 0;
    double scale = 1;
    double expected = 0;  ///< Its size where the power readings say nothing.
  };
  /// How the power of a role's cells is made up of columns.
  struct Makeup {
    std::vector<std::pair<std::uint32_t, double>> levels;  ///< Columns and their weights.
    std::optional<std::uint32_t> slope;
    /// Two columns, for a line and a parabola over the time in which the role recurs.
    std::optional<std::uint32_t> trend;
    /// Two columns, for the first and the last `burst_length` of each cell.
    std::optional<std::uint32_t> bursts;
    /// The columns of cosines over each cell, of 1, 2, ... half waves.
    std::uint32_t first_shape = 0;
    std::uint32_t shapes = 0;
    /// The part of it that belongs to regions beyond `most_levels`.
    double unmodelled = 0;
  };

  /// `readings` must outlive it.
  FitModel(const Series& readings, const Timeline& timeline, const SensorTraits& traits);

  /// Calls `visit(column, weight)` for the columns that set a cell's mean power.
  template <class Visit>
  void for_each_column(std::size_t cell, Visit visit) const {
    const Makeup& makeup = makeups[cells.role_of[cell]];
    for (const auto& [column, weight] : makeup.levels) visit(column, weight);
    const Interval interval = cells.interval(cell);
    const Cells::Role& role = cells.role(cell);
    const double length = interval.length();
    if (makeup.slope)
      visit(*makeup.slope, 2 * (length - role.mean_length()) / (length + role.mean_length()));
    if (makeup.trend) {
      const double time = 2 * (interval.start - role.span.start) / role.span.length() - 1;
      visit(*makeup.trend, time);
      visit(*makeup.trend + 1, 1.5 * time * time - 0.5);
    }
    if (makeup.bursts) {
      visit(*makeup.bursts, std::min(burst_length / length, 1.0));
      visit(*makeup.bursts + 1, std::min(burst_length / length, 1.0));
    }
  }

  [[nodiscard]] bool has_loops() const {
    return std::ranges::any_of(
        cells.roles, [](const Cells::Role& role) { return role.count >= Cells::loop_count; });
  }
  /// Whether utilization has set any level's expected size.
  [[nodiscard]] bool expects() const {
    return std::ranges::any_of(columns, [](const Column& column) { return column.expected != 0; });
  }
  /// Whether there are regions beyond `most_levels`.
  [[nodiscard]] bool crowded() const {
    return std::ranges::any_of(makeups, [](const Makeup& makeup) { return makeup.unmodelled > 0; });
  }

  const Series& series;
  double period;
  double mean_watts;  ///< Of the updates, and never zero.
  double contrast;    ///< By how many watts two regions typically differ.
  Cells cells;
  int slots_per_update;
  std::vector<double> slots;  ///< Their edges, on the clock of the updates.
  std::vector<Term> terms;    ///< Those of one form and family come in order of time.
  std::vector<Group> groups;
  std::vector<Column> columns;
  std::vector<Makeup> makeups;  ///< For each role.

 private:
  std::uint32_t add_group(Family family, std::uint64_t key = 0);
  std::uint32_t add_column(Family family, std::uint64_t key);
  std::vector<bool> add_levels(const Timeline& timeline);
  void expect_levels(Watts idle);
  void add_details();
  std::vector<double> add_cell_terms(const std::vector<bool>& lone);
  [[nodiscard]] std::vector<double> loads() const;
  void add_slot_terms(const std::vector<double>& turns);
  [[nodiscard]] double jitter_effect(std::size_t update) const;
  void add_sensor_terms();
};

}  // namespace joulemark::detail::inline regions_folder
