#pragma once

#include <optional>
#include <string>
#include <vector>

#include "joulemark/report.h"
#include "report/work.h"

namespace joulemark::detail::inline compare_folder {

using Runs = std::vector<const Report*>;

/// The figure of a run that a verdict is about.
struct Yardstick {
  /// The job's share of the energy, in place of the devices' whole. If it is not given, that holds
  /// where nothing is measured and other programs were at work, because an estimate follows them
  /// too.
  std::optional<bool> by_share;
  std::string region;       ///< A path or a name; empty for the whole run.
  std::string unit;         ///< Of work, by which the energy is divided; or empty.
  bool with_waits = false;  ///< The region's waits for data count too.

  /// With what was left open decided by these runs. A region gets the unit that they all declare
  /// for it.
  [[nodiscard]] Yardstick settled(const Runs& runs) const;

  struct Figure {
    double joules = 0;
    double error = 0;  ///< The sensor fit's.
    bool resolved = true;
    double seconds = 0;
  };
  /// `measured` says which kind of energy counts. Nothing if the run lacks the figure.
  [[nodiscard]] std::optional<Figure> of(const Report& run, bool measured) const;
  /// Of one region, and not by the unit. `others` is its run's `others_part`.
  [[nodiscard]] Figure of(const RegionReport& part, double others, bool measured) const;

  /// Why the run lacks it, with the remedy.
  [[nodiscard]] Error lack_in(const Report& run, const std::string& name) const;

  [[nodiscard]] bool is_whole() const { return region.empty() && unit.empty(); }
  /// Such as " in 'step' per sample"; empty for the whole.
  [[nodiscard]] std::string words() const;
};

/// The part of the compared energy that is attributed to other programs.
double others_part(const Report& run, bool measured);

/// The costliest region that declares work, if all runs declare the same unit for it.
std::optional<Yardstick> main_work_of(const Runs& runs, bool by_share);

}  // namespace joulemark::detail::inline compare_folder
