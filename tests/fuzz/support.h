#pragma once

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "base/text.h"
#include "figures/figure_input.h"
#include "format/scratch.h"
#include "report/csv.h"
#include "report/flame_export.h"
#include "report/summary.h"
#include "report/trace.h"

namespace joulemark::detail::fuzz {

/// Emptied for each input.
inline Path fresh_folder() {
  static const ScratchFolder scratch;
  const Path folder = scratch.path() / "input";
  std::filesystem::remove_all(folder);
  return folder;
}

inline void write(const Path& path, std::string_view content) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
}

/// Takes the input up to the next separator of two bytes, FE FD.
inline std::string_view next_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find("\xFE\xFD"));
  input.remove_prefix(std::min(input.size(), part.size() + 2));
  return part;
}

/// Loads the path and makes every output of it. A refusal is fine; an impossible total is not.
inline void exercise(const Path& path, const ImportOptions& options,
                     const Settings& settings = {}) {
  try {
    const FigureInput input = load_figure_input(path, options, settings);
    const Report& report = input.subjects.front().runs.front();
    const double joules = report.joules.value_or(Joules{}).value;
    if (!std::isfinite(joules) || joules < 0) std::abort();
    const auto discard = [](std::string_view /*part*/) {};
    discard(to_json(report) + summary(report, {}) + regions_csv(report) + devices_csv(report));
    if (!report.functions.empty()) discard(pprof_profile(report) + speedscope_profile(report));
    samples_csv(report, discard);
    write_trace(report, discard);
    // The bins make this far slower than all the rest.
    if (std::hash<double>()(joules) % 16 == 1) discard(figure_data(input, {}));
    compare(input.subjects.front(), input.subjects.back(), 0.05);
  } catch (const Error& refusal) {
    if (refusal.remedy().empty()) std::abort();
  }
}

}  // namespace joulemark::detail::fuzz
