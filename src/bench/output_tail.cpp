#include "bench/output_tail.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "base/secrets.h"
#include "base/text.h"

namespace joulemark::detail::inline bench_folder {
namespace {

constexpr off_t tail_bytes = 4096;
constexpr std::size_t tail_lines = 15;

}  // namespace

OutputTail::OutputTail() : file_(memfd_create("output", MFD_CLOEXEC)) {
  if (!file_ || fcntl(descriptor(), F_SETFL, O_APPEND) != 0)
    throw SystemError(errno, "cannot keep the commands' output", "Add --show-output");
  trimming_ = system_clock().repeat(
      [this]() -> Nanos {
        const int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
        std::ignore = fallocate(descriptor(), mode, 0, start_of_tail());
        return 100ms;
      },
      50ms);
}

off_t OutputTail::start_of_tail() const {
  return std::max<off_t>(lseek(descriptor(), 0, SEEK_END) - tail_bytes, 0);
}

void OutputTail::clear() const { std::ignore = ftruncate(descriptor(), 0); }

std::vector<std::string> OutputTail::last_lines() const {
  std::string bytes(tail_bytes, '\0');
  bytes.resize(
      std::max<ssize_t>(pread(descriptor(), bytes.data(), tail_bytes, start_of_tail()), 0));
  std::ranges::replace(bytes, '\r', '\n');  // Progress bars redraw their line.
  std::vector<std::string> lines = split(bytes, '\n');
  std::erase(lines, "");
  if (lines.size() > tail_lines) lines.erase(lines.begin(), lines.end() - tail_lines);
  for (std::string& line : lines) line = printable(masked(line));
  return lines;
}

}  // namespace joulemark::detail::inline bench_folder
