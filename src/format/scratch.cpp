#include "format/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline format_folder {
namespace {

/// It holds the host's name, because locks may not cross a network file system.
std::string own_prefix() { return text("scratch-{}-", host_name()); }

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
    if (try_lock(lock)) std::filesystem::remove_all(folder, ignored);
  }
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
    if (mkdir(path_.c_str(), 0700) == 0) {
      lock_ = open_directory(path_);
      // Where the file system has no locks, nobody else can take one either.
      const bool ours = try_lock(lock_) || (lock_ && errno != EWOULDBLOCK);
      if (ours && path_exists(path_)) return;
    }
    code = errno;
  }
  throw SystemError(code, text("cannot make a folder in {}", in_quotes(root.native())), remedy);
}

ScratchFolder::~ScratchFolder() {
  if (process_.inherited()) return;
  // A forked child that made one of its own may have ended without running destructors.
  remove_abandoned(path_.parent_path(), own_prefix());
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  rmdir(path_.parent_path().c_str());
}

}  // namespace joulemark::detail::inline format_folder
