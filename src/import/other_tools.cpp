#include "import/other_tools.h"

#include "base/text.h"
#include "import/codecarbon.h"
#include "import/ea2p.h"
#include "import/gatorch.h"
#include "import/gpu_profiling.h"
#include "import/power_log.h"
#include "import/pygpuenergy.h"
#include "import/regions_file.h"
#include "import/window_log.h"
#include "textio/json_file.h"

namespace joulemark::detail::inline import_folder {
namespace {

std::optional<Recording> import_totals(const Path& path, const ImportOptions& options) {
  if (auto rows = CsvRows::find(path, is_codecarbon_header)) return read_codecarbon(*rows, options);
  if (auto rows = CsvRows::find(path, is_ea2p_header)) return read_ea2p(*rows, options);
  if (auto rows = CsvRows::find(path, is_gatorch_header)) return read_gatorch(*rows, options);
  if (!CsvRows::find(path, CsvRows::having({"window.name"}))) return std::nullopt;
  WindowLog log = read_window_log(path);
  if (log.windows.empty() || log.devices.empty()) {
    throw Error(in_quotes(path.native()) + " has no windows with energy", "Check the path");
  }
  const std::vector<Warning> damage = log.damage;
  return Recording{{as_run(std::move(log), options)}, damage};
}

}  // namespace

std::optional<Path> main_path_of(const Path& path) {
  if (auto log = find_pygpuenergy_log(path)) return log;
  if (auto folder = find_gpu_profiling(path)) return folder;
  return is_folder(path) ? std::nullopt : std::optional(path);
}

Recording import_log(const Path& path, const ImportOptions& options) {
  if (is_folder(path)) return read_gpu_profiling(path, options);
  if (options.columns.empty()) {
    if (json_start(path).starts_with('{')) {
      throw Error(in_quotes(path.native()) + " is JSON, and holds no readings to analyze",
                  "Name a recording or a CSV log. `joulemark diff`, `plot` and `jm.load` also take "
                  "the JSON of a whole run");
    }
    const std::string start(LineReader(path).peek(256));
    if (contains(start, "\n{") && contains(start, "\"schema\":")) {
      throw Error(in_quotes(path.native()) + " has other text before its JSON",
                  "Remove all that stands outside the braces");
    }
    if (contains(start, "joules,measured_joules,estimated_joules,") ||
        contains(start, ",gap_seconds,joules,")) {
      throw Error(
          in_quotes(path.native()) + " is a table of joulemark's totals, and holds no readings",
          "Name the recording, or the JSON result");
    }
    if (auto totals = import_totals(path, options)) return std::move(*totals);
  }
  const auto records = pygpuenergy_records_of(path);
  if (!records) return {{open_power_log(path, options)}};
  ImportOptions numbered = options;
  numbered.first_gpu = number_after(records->stem().native(), "gpu_records_").value_or(0);
  return with_regions_file({{open_power_log(path, numbered)}}, *records, numbered);
}

}  // namespace joulemark::detail::inline import_folder
