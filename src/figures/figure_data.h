#pragma once

#include "compare/diff.h"
#include "report/style.h"

namespace joulemark::detail::inline figures_folder {

/// What is to be shown side by side, or alone.
struct FigureInput {
  std::vector<Subject> subjects;
  /// From bench. Without them, several subjects are compared here.
  std::vector<std::string> remarks;
  std::vector<Warning> warnings;
};

/// All that the plots and the HTML report show, as JSON of a bounded size for
/// python/joulemark/_plot, whose `data.py` describes it. Energies are in `unit`, and text is
/// printable.
std::string figure_data(const FigureInput& input, EnergyUnit unit);

}  // namespace joulemark::detail::inline figures_folder
