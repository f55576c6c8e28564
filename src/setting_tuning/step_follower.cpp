#include "setting_tuning/step_follower.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/text.h"

namespace joulemark::detail::inline setting_tuning_folder {
namespace {

bool is_alive(int thread) { return thread > 0 && (getpgid(thread) >= 0 || errno != ESRCH); }

/// How many whole values there were.
template <class Value>
std::size_t read_at(const File& file, std::span<Value> values, std::size_t offset) {
  const ssize_t count =
      pread(file.descriptor(), values.data(), values.size_bytes(), static_cast<off_t>(offset));
  return std::max<ssize_t>(count, 0) / sizeof(Value);
}

}  // namespace

StepFollower::StepFollower(const Path& run, std::string_view name)
    : folder_(run / mark::folder_name), key_(mark::key_of(name)) {}

void StepFollower::read_chunk_tail(const File& file, Chunk& chunk,
                                   std::vector<Found>& found) const {
  std::array<mark::Record, 256> records{};
  while (chunk.next < chunk.end) {
    const std::size_t room =
        std::min(records.size(), (chunk.end - chunk.next) / sizeof(mark::Record));
    const std::size_t count = read_at(file, std::span(records.data(), room), chunk.next);
    if (count == 0) return;
    for (std::size_t index = 0; index < count;) {
      const auto [value, tag] = records.at(index);
      const auto kind = static_cast<mark::Kind>(tag & 0xFFU);
      // A record may be copied while it is stored, with its tag but not yet its value.
      if (tag == 0 || (value == 0 && (kind <= mark::Kind::end || kind == mark::Kind::drop))) return;
      if (kind == mark::Kind::thread) chunk.thread = static_cast<int>(tag >> 8U);
      if (kind == mark::Kind::sealed) chunk.end = chunk.next;
      if (tag >> 8U == key_ && (kind <= mark::Kind::end || kind == mark::Kind::drop)) {
        chunk.latest = Nanos(value);
        found.push_back({{chunk.latest, kind == mark::Kind::begin}, chunk.thread});
      }
      if (const auto work = std::bit_cast<double>(value);
          kind == mark::Kind::work && work > 0 && std::isfinite(work))
        found.push_back({{chunk.latest, false, work}, chunk.thread, tag >> 8U});
      const std::size_t length =
          kind == mark::Kind::name ? std::min<std::size_t>(value, mark::longest_name) : 0;
      index += 1 + mark::records_for_text(length);
      chunk.next += (1 + mark::records_for_text(length)) * sizeof(mark::Record);
    }
  }
}

void StepFollower::read_new(const Path& path, Progress& progress, std::vector<Found>& found) const {
  const std::string name = path.filename();
  progress.done =
      !is_alive(static_cast<int>(parse_integer(name.substr(0, name.find('-'))).value_or(0)));
  const File file(path, O_RDONLY);
  for (mark::ChunkHeader header{}; read_at(file, std::span(&header, 1), progress.size) == 1 &&
                                   header.magic == mark::chunk_magic &&
                                   header.size >= sizeof header;) {
    progress.open.push_back({progress.size + sizeof header, progress.size + header.size,
                             static_cast<int>(header.thread)});
    progress.size += header.size;
  }
  for (Chunk& chunk : progress.open) read_chunk_tail(file, chunk, found);
  std::erase_if(progress.open, [](const Chunk& chunk) { return chunk.next >= chunk.end; });
}

std::vector<StepFollower::Edge> StepFollower::poll() {
  std::vector<Found> found;
  for (const Path& path : list_folder(folder_)) {
    if (Progress& progress = files_[path]; !progress.done) read_new(path, progress, found);
  }
  std::ranges::stable_sort(found, {}, [](const Found& entry) { return entry.edge.time; });
  std::vector<Edge> edges;
  for (const auto& [edge, thread, unit] : found) {
    if (unit == 0 && thread != leader_ && !is_alive(leader_)) leader_ = thread;
    if (thread != leader_) continue;
    if (unit_ == 0 || unit == mark::key_of("tokens")) unit_ = unit;
    if (unit == 0 || unit == unit_) edges.push_back(edge);
  }
  return edges;
}

}  // namespace joulemark::detail::inline setting_tuning_folder
