#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace joulemark::detail::inline base_folder {

using Path = std::filesystem::path;

/// Owns a file descriptor. Every one is close-on-exec, so the measured command sees none.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  /// On failure the File is false and errno says why.
  File(const Path& path, int flags, unsigned mode = 0666);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

/// Throws SystemError.
File open_for_reading(const Path& path);
/// Both ends close on exec. On failure both are empty, and errno says why.
struct Pipe {
  File reader;
  File writer;
};
Pipe open_pipe(int flags = 0);
/// Fills `buffer` unless the file ends first, and returns the count. Throws SystemError.
std::size_t read_fully(const File& file, std::span<char> buffer);
/// Returns 0 or an errno.
int write_fully(int descriptor, std::string_view bytes);

/// The first `limit` bytes. On failure, errno says why.
std::optional<std::string> read_file(const Path& path, std::size_t limit = 4096);
/// A short file's content without surrounding white space; empty if it cannot be read.
std::string read_word(const Path& path);

/// The entries whose names start with `prefix`, with "card2" before "card10". None on failure.
std::vector<Path> list_folder(const Path& folder, std::string_view prefix = "");
/// Follows links, and never throws.
bool path_exists(const Path& path);
bool is_folder(const Path& path);

std::string host_name();
/// Sixteen random hexadecimal digits, for names that must not collide across hosts.
std::string unique_suffix();

/// Throws now if `replace_file` is bound to fail, so that no work is wasted.
void check_replaceable(const Path& path);
/// Readers see the old content or the new, never a part. Pipes and devices are written in place.
void replace_file(const Path& path, std::string_view content);

}  // namespace joulemark::detail::inline base_folder
