#include "format/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>
#include "base/errors.h"
#include "base/text.h"
#include "format/frame.h"
#include "format/stack_file.h"

namespace joulemark::detail::inline format_folder {
namespace {

/// It holds the host's name, because locks may not cross a network file system.
std::string own_prefix() { return text("scratch-{}-", host_name()); }

constexpr const char* kept_name = "kept";

File open_directory(const Path& path) { return {path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW}; }

bool try_lock(const File& file) { return file && flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0; }

bool is_private(const Path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) != 0 ||
         (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077U) == 0);
}

void remove_abandoned(const Path& parent, std::string_view prefix) {
  for (const Path& folder : list_folder(parent, prefix)) {
    const File lock = open_directory(folder);
    std::error_code ignored;
    if (try_lock(lock) && !path_exists(folder / kept_name))
      std::filesystem::remove_all(folder, ignored);
  }
}

/// The files of a removed folder that some process still has in its memory.
std::set<Path> mapped_from(const Path& folder) {
  constexpr std::string_view removed = " (deleted)";
  std::error_code ignored;
  const std::string prefix = std::filesystem::weakly_canonical(folder, ignored).native() + "/";
  std::set<Path> files;
  for (const Path& process : list_folder("/proc")) {
    const std::string maps = read_file(process / "maps", std::size_t{16} << 20U).value_or("");
    for (auto at = maps.find(prefix); at != std::string::npos; at = maps.find(prefix, at)) {
      at += prefix.size();
      const std::string name = maps.substr(at, maps.find(removed, at) - at);
      if (name.find_first_of("/\n") == std::string::npos) files.insert(folder / name);
    }
  }
  return files;
}

}  // namespace

ScratchFolder::ScratchFolder() {
  const std::string configured = environment("TMPDIR").value_or("");
  std::error_code ignored;
  const Path root = std::filesystem::absolute(configured.empty() ? "/tmp" : configured, ignored);
  const Path parent = root / text("joulemark-{}", geteuid());
  const std::string prefix = own_prefix();
  const std::string remedy = "Set TMPDIR to a writable folder with space";
  int code = 0;
  // Other runs remove the parent when it is empty, and a new folder until it is locked.
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (mkdir(parent.c_str(), 0700) != 0 && errno != EEXIST) {
      code = errno;
      break;
    }
    if (!is_private(parent)) {
      throw Error(text("{} is not private to this user", in_quotes(parent.native())), remedy);
    }
    if (attempt == 0) remove_abandoned(parent, prefix);
    path_ = parent / (prefix + unique_suffix());
    if (claim()) return;
    code = errno;
  }
  throw SystemError(code, text("cannot make a folder in {}", in_quotes(root.native())), remedy);
}

bool ScratchFolder::claim() {
  if (mkdir(path_.c_str(), 0700) != 0) return false;
  lock_ = open_directory(path_);
  // Where the file system has no locks, nobody else can take one either.
  return (try_lock(lock_) || (lock_ && errno != EWOULDBLOCK)) && path_exists(path_);
}

void ScratchFolder::keep(bool kept) const {
  kept ? mkdir((path_ / kept_name).c_str(), 0700) : rmdir((path_ / kept_name).c_str());
}

Removal ScratchFolder::mend(const Path& folder) {
  constexpr std::size_t most_held = 64;  // The descriptors may be those of the user's program.
  const std::lock_guard lock(mutex_);
  std::error_code error;
  Removal removal = is_folder(folder) ? Removal::none : Removal::undone;
  if (removal != Removal::none) {
    // Those that came since the last call are not held, and so count as gone.
    for (const Path& file : mapped_from(folder)) known_.try_emplace(file);
    mkdir(path_.parent_path().c_str(), 0700);
    if (!is_private(path_.parent_path()) || (!is_folder(path_) && !claim())) return Removal::lossy;
    std::filesystem::create_directories(folder, error);
  }
  std::set<Path> present;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const Path& path = *present.insert(entry.path()).first;
    // Other files are empty, and are renamed.
    const std::string name = path.filename();
    if (name != log_name && name != stack_file_name && !contains(name, "-")) continue;
    File& file = known_[path];
    if (file || held_ == most_held) continue;
    file = File(path, O_RDONLY);
    if (file) ++held_;
  }
  if (error) return removal;
  std::erase_if(known_, [&](const auto& entry) {
    if (entry.first.parent_path() != folder || present.contains(entry.first)) return false;
    // A file that is open can still be reached, by any process of this user.
    const std::string target = text("/proc/{}/fd/{}", getpid(), entry.second.descriptor());
    if (entry.second) symlink(target.c_str(), entry.first.c_str());
    removal = std::max(removal, entry.second ? Removal::undone : Removal::lossy);
    return !entry.second;
  });
  return removal;
}

void ScratchFolder::forget(const Path& path) {
  const std::lock_guard lock(mutex_);
  for (auto entry = known_.lower_bound(path);
       entry != known_.end() && entry->first.native().starts_with(path.native());
       entry = known_.erase(entry)) {
    if (entry->second) --held_;
  }
}

ScratchFolder::~ScratchFolder() {
  if (process_.inherited() || path_exists(path_ / kept_name)) return;
  // A forked child that made one of its own may have ended without running destructors.
  remove_abandoned(path_.parent_path(), own_prefix());
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  rmdir(path_.parent_path().c_str());
}

}  // namespace joulemark::detail::inline format_folder
