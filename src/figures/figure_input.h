#pragma once

#include "compare/bench.h"
#include "figures/figure_data.h"
#include "import/options.h"
#include "settings/settings.h"

namespace joulemark::detail::inline figures_folder {

/// What one path holds to compare or to show: a subject for each command of a bench, and otherwise
/// one. Besides recordings and logs, it may be a JSON result, which has no samples. Throws Error.
FigureInput load_figure_input(const Path& path, const ImportOptions& options,
                              const Settings& settings);

/// Its runs have no samples.
FigureInput figure_input_of(const Bench& bench);

/// A subject's name, with the path that it came from unless that is its name already.
inline std::string name_within(const std::string& path, const std::string& name) {
  return name == path ? name : path + ": " + name;
}

}  // namespace joulemark::detail::inline figures_folder
