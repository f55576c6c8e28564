#include "devices/attribute.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline devices_folder {
namespace {

[[gnu::hot]] std::optional<std::int64_t> leading_integer(std::string_view content) {
  const auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  std::int64_t number = 0;
  const auto [end, error] =
      std::from_chars(std::ranges::find_if_not(content, blank), content.end(), number);
  if (error != std::errc{} || (end != content.end() && !blank(*end))) return std::nullopt;
  return number;
}

}  // namespace

bool is_kernels_own(const File& file) {
  struct statfs system{};
  if (fstatfs(file.descriptor(), &system) != 0) return false;
  return system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC ||
         system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC;
}

Attribute::Attribute(Path path, std::size_t limit) : path_(std::move(path)), buffer_(limit, '\0') {}

[[gnu::hot]] std::optional<std::string_view> Attribute::read() {
  if (!file_) file_ = File(path_, O_RDONLY);
  const ssize_t count = file_ ? pread(file_.descriptor(), buffer_.data(), buffer_.size(), 0) : -1;
  error_ = count < 0 ? errno : 0;
  if (file_ && !keep_open_) keep_open_ = is_kernels_own(file_);
  if (count < 0 || keep_open_ == false) file_ = File();
  if (count < 0) return std::nullopt;
  return std::string_view(buffer_).substr(0, count);
}

Reading Attribute::failure() const {
  return {.outcome = error_ == ENODEV ? Outcome::lost : Outcome::failed,
          .error = text("{}: {}", path_.native(),
                        error_ != 0 ? errno_text(error_) : "holds no valid reading")};
}

Read integer_reader(const Path& path) {
  return [attribute = std::make_shared<Attribute>(path)] {
    const auto value = leading_integer(attribute->read().value_or(""));
    return value ? Reading::of(*value) : attribute->failure();
  };
}

Sensor file_sensor(const Path& path, Channel channel) {
  channel.source = path.native();
  return {std::move(channel), integer_reader(path)};
}

std::optional<std::int64_t> read_integer(const Path& path) {
  return leading_integer(read_word(path));
}

Watts read_microwatts(const Path& path) {
  return {static_cast<double>(read_integer(path).value_or(0)) * 1e-6};
}

std::optional<std::int64_t> keyed_integer(std::string_view content, std::string_view key) {
  for (auto at = content.find(key); at != std::string_view::npos; at = content.find(key, at + 1)) {
    if (at == 0 || content[at - 1] == '\n') return leading_integer(content.substr(at + key.size()));
  }
  return std::nullopt;
}

std::vector<int> parse_cpu_list(std::string_view list) {
  std::vector<int> cpus;
  for (const std::string& item : split(list, ',')) {
    const auto ends = split(item, '-');
    if (ends.empty()) continue;
    const int last = number_after(ends.back(), "").value_or(-1);
    for (int cpu = number_after(ends.front(), "").value_or(0); cpu <= last; ++cpu) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

}  // namespace joulemark::detail::inline devices_folder
