#include "format/glance.h"

#include <sys/stat.h>

#include <algorithm>

namespace joulemark::detail::inline format_folder {
namespace {

std::optional<std::int64_t> size_at(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status.st_size) : std::nullopt;
}

}  // namespace

bool FolderGlance::may_have_changed() {
  struct stat status{};
  if (stat(folder_.c_str(), &status) != 0) return true;
  const Nanos changed = std::chrono::seconds(status.st_ctim.tv_sec) + Nanos(status.st_ctim.tv_nsec);
  const auto is_same = [](const Entry& file) { return size_at(file.path) == file.size; };
  if (changed == changed_ && std::ranges::all_of(files_, is_same)) return false;
  changed_.reset();
  // A file system may round its times to seconds, and so hide a change that soon follows another.
  if (wall_time() - changed < 2s) return true;
  changed_ = changed;
  files_.clear();
  for (const Path& file : list_folder(folder_)) files_.push_back({file, size_at(file)});
  return true;
}

}  // namespace joulemark::detail::inline format_folder
