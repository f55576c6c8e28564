#pragma once

#include "compare/diff.h"
#include "report/style.h"

namespace joulemark::detail::inline figures_folder {

/// What is to be shown side by side, or alone.
struct FigureInput {
  std::vector<Subject> subjects;
  // These four are from a bench.
  std::string verdict;
  std::vector<std::string> remarks;
  Yardstick yardstick;
  bool is_sweep = false;
  std::vector<Warning> warnings;
};

/// All that the plots and the HTML report show, as JSON of a bounded size for
/// python/joulemark/_plot, whose `data.py` describes it. Energies are in `unit`, and text is
/// printable.
std::string figure_data(const FigureInput& input, EnergyUnit unit);

}  // namespace joulemark::detail::inline figures_folder
