#include "api/load.h"

#include <set>

#include "analysis/profile.h"
#include "format/folder.h"
#include "format/frame.h"
#include "import/smi_log.h"

namespace joulemark::detail {

Recording open_paths(const std::vector<Path>& paths, ImportOptions options) {
  Recording all;
  std::set<Path> seen;
  for (const Path& path : paths) {
    std::error_code ignored;
    if (!seen.insert(std::filesystem::weakly_canonical(path, ignored)).second) continue;
    const bool own_file = path.filename() == "manifest.json" || path.filename() == log_name;
    if (!is_folder(path) && !(own_file && path_exists(path))) {
      // Logs do not name their machine, so several are taken to be from different ones.
      if (paths.size() > 1) options.host = path.native();
      all.runs.push_back(open_smi_log(path, options));
      continue;
    }
    const Recording folder = open_folder(is_folder(path) ? path : path.parent_path() / ".");
    all.runs.insert(all.runs.end(), folder.runs.begin(), folder.runs.end());
    all.damage.insert(all.damage.end(), folder.damage.begin(), folder.damage.end());
  }
  return all;
}

}  // namespace joulemark::detail

joulemark::Report joulemark::load(const std::filesystem::path& path) {
  return detail::analyze(detail::open_paths({path}, {})).report;
}
