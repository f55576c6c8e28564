#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "devices/sensor.h"

namespace joulemark::detail::inline devices_folder {

/// The kernel's own files give fresh content through an old descriptor. Elsewhere, as under a
/// relocated sysfs root, a file may be replaced and must be opened anew.
bool is_kernels_own(const File& file);

/// A small kernel file that is read again and again.
class Attribute {
 public:
  explicit Attribute(Path path, std::size_t limit = 64);

  /// The first `limit` bytes, valid until the next call. On failure, see `failure`.
  std::optional<std::string_view> read();
  /// Whether the last read was of a file of the kernel's own, and succeeded.
  [[nodiscard]] bool is_kept_open() const { return static_cast<bool>(file_); }
  /// The last read's error, as a reading.
  [[nodiscard]] Reading failure() const;

 private:
  Path path_;
  File file_;
  std::optional<bool> keep_open_;
  std::string buffer_;
  int error_ = 0;
};

/// Reads the integer that a file starts with.
Read integer_reader(const Path& path);
/// A sensor for such a file. Fills in the channel's source.
Sensor file_sensor(const Path& path, Channel channel);

/// The first word of a file as an integer, once.
std::optional<std::int64_t> read_integer(const Path& path);
/// The same for a file of microwatts. Zero if it cannot be read.
Watts read_microwatts(const Path& path);
/// The integer after `key` at the start of a line, as in /proc/meminfo.
std::optional<std::int64_t> keyed_integer(std::string_view content, std::string_view key);
/// The numbers in a list such as "0-3,8".
std::vector<int> parse_cpu_list(std::string_view list);

}  // namespace joulemark::detail::inline devices_folder
