#include "format/mark_mirror.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstring>

#include "format/mark_reader.h"
#include "mark/layout.h"

namespace joulemark::detail::inline format_folder {
namespace {

int write_at(const File& file, std::size_t offset, std::string_view bytes) {
  if (lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0) return errno;
  return write_fully(file.descriptor(), bytes);
}

}  // namespace

bool suits_mapping(const Path& folder) {
  struct statfs system{};
  if (statfs(folder.c_str(), &system) != 0) return false;
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
         system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

int MarkMirror::update() {
  int failure = 0;
  for (const Path& path : list_folder(source_)) {
    Progress& progress = files_[path.filename()];
    std::error_code ignored;
    const bool same_size = std::filesystem::file_size(path, ignored) == progress.size;
    if (progress.created && progress.tails.empty() && same_size) continue;
    if (const int code = update_file(path.filename(), progress); code != 0) failure = code;
  }
  return failure;
}

int MarkMirror::update_file(const Path& name, Progress& progress) {
  const File from(source_ / name, O_RDONLY);
  const File to(target_ / name, O_WRONLY | O_CREAT);
  if (!from || !to) return errno;
  progress.created = true;
  mark::ChunkHeader header{};
  while (pread(from.descriptor(), &header, sizeof header, static_cast<off_t>(progress.size)) ==
             sizeof header &&
         header.magic == mark::chunk_magic && header.size > sizeof header) {
    const std::size_t end = progress.size + header.size;
    if (ftruncate(to.descriptor(), static_cast<off_t>(end)) != 0) return errno;
    const int code =
        write_at(to, progress.size, {reinterpret_cast<const char*>(&header), sizeof header});
    if (code != 0) return code;
    progress.tails.push_back({progress.size + sizeof header, end});
    progress.size = end;
  }
  // If no writer holds its lock now, the chunks seen so far will never change again.
  const bool settled = is_unlocked(from);
  for (Tail& tail : progress.tails) {
    if (const int code = copy_tail(from, to, tail); code != 0) return code;
  }
  if (settled) progress.tails.clear();
  return 0;
}

int MarkMirror::copy_tail(const File& from, const File& to, Tail& tail) {
  const auto read_next = [&](std::size_t most) {
    buffer_.resize(std::min(most, tail.end - tail.next));
    const ssize_t count =
        pread(from.descriptor(), buffer_.data(), buffer_.size(), static_cast<off_t>(tail.next));
    return std::string_view(buffer_).substr(0, std::max<ssize_t>(count, 0));
  };
  // Most tails have nothing new, which a small read shows.
  for (std::size_t step = 2048; const std::size_t length = finished_length(read_next(step));
       step = 65536) {
    // A value may have been read just before the tag that vouches for it, so it is read again. If
    // it was the length of a name, the records now end elsewhere.
    const std::string_view again = read_next(length);
    const std::string_view records = again.substr(0, finished_length(again));
    if (const int code = write_at(to, tail.next, records); code != 0) return code;
    tail.next += records.size();
  }
  return 0;
}

}  // namespace joulemark::detail::inline format_folder
