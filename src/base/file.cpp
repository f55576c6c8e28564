#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "base/time.h"

namespace joulemark::detail::inline base_folder {
namespace {

SystemError write_failure(int code, const Path& path) {
  return {code, text("cannot write {}", in_quotes(path.native())),
          "Name a file in a folder that exists, is writable and has space"};
}

/// Renaming over /dev/stdout would replace the file that it is redirected to.
bool is_stream(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored) || path.native().starts_with("/dev/std") ||
         path.native().starts_with("/dev/fd/");
}

Path through_links(const Path& path) {
  std::error_code error;
  const Path resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved;
}

}  // namespace

File::File(const Path& path, int flags, unsigned mode)
    : descriptor_(open(path.c_str(), flags | O_CLOEXEC, mode)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ < 0) return;
  const int saved = errno;
  close(descriptor_);
  errno = saved;
}

File open_for_reading(const Path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  File file(path, O_RDONLY | O_NONBLOCK);
  if (!file) {
    const int code = errno;
    throw SystemError(code, text("cannot read {}", in_quotes(path.native())),
                      "Check the path and its permissions");
  }
  fcntl(file.descriptor(), F_SETFL, 0);
  return file;
}

Pipe open_pipe(int flags) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), flags | O_CLOEXEC) != 0) return {};
  return {File(ends[0]), File(ends[1])};
}

std::size_t read_fully(const File& file, std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = read(file.descriptor(), &buffer[filled], buffer.size() - filled);
    if (count == 0) break;
    if (count > 0) {
      filled += count;
    } else if (const int code = errno; code != EINTR) {
      throw SystemError(code, "reading failed", "Check that the path names a readable file");
    }
  }
  return filled;
}

int write_fully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) bytes.remove_prefix(count);
  }
  return 0;
}

std::optional<std::string> read_file(const Path& path, std::size_t limit) {
  const File file(path, O_RDONLY);
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 4096> buffer{};
  while (content.size() < limit) {
    const ssize_t count =
        read(file.descriptor(), buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) content.append(buffer.data(), count);
  }
  return content;
}

std::string read_word(const Path& path) {
  const std::string content = read_file(path).value_or("");
  return std::string(trim(std::string_view(content).substr(0, content.find('\0'))));
}

std::vector<Path> list_folder(const Path& folder, std::string_view prefix) {
  std::vector<Path> entries;
  dirent** names = nullptr;
  const int count = scandir(folder.c_str(), &names, nullptr, versionsort);
  for (dirent* entry : std::span(names, std::max(count, 0))) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(prefix) && name != "." && name != "..") entries.push_back(folder / name);
    free(entry);
  }
  free(static_cast<void*>(names));
  return entries;
}

bool path_exists(const Path& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string unique_suffix() {
  std::uint64_t random = 0;
  if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) random = wall_time().count() ^ getpid();
  return text("{:016x}", random);
}

void check_replaceable(const Path& path) {
  if (is_folder(path)) throw write_failure(EISDIR, path);
  const Path needed = is_stream(path) ? path : through_links(path).parent_path() / ".";
  if (access(needed.c_str(), W_OK) != 0) throw write_failure(errno, path);
}

void replace_file(const Path& path, std::string_view content) {
  if (is_stream(path)) {
    const File stream(path, O_WRONLY | O_APPEND);
    const int code = stream ? write_fully(stream.descriptor(), content) : errno;
    if (code != 0) throw write_failure(code, path);
    return;
  }
  const Path target = through_links(path);
  const Path draft = target.parent_path() / (".joulemark-" + unique_suffix());
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file) throw write_failure(errno, path);
  struct stat old{};
  if (stat(target.c_str(), &old) == 0) fchmod(file.descriptor(), old.st_mode & 0777U);
  int code = write_fully(file.descriptor(), content);
  if (code == 0 && rename(draft.c_str(), target.c_str()) != 0) code = errno;
  if (code != 0) {
    unlink(draft.c_str());
    throw write_failure(code, path);
  }
}

}  // namespace joulemark::detail::inline base_folder
