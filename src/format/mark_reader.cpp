#include "format/mark_reader.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail::inline format_folder {
namespace {

struct MarkFile {
  Path path;
  Nanos begun{};
  std::size_t size = 0;
};

/// In the order in which they were begun.
std::vector<MarkFile> mark_files(const Path& folder) {
  std::vector<MarkFile> files;
  for (const Path& path : list_folder(folder)) {
    const std::vector<std::string> parts = split(path.filename().native(), '-');
    if (parts.size() < 2) continue;
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    files.push_back({path, Nanos(parse_integer(parts[1]).value_or(0)), error ? 0 : size});
  }
  std::ranges::stable_sort(files, {}, &MarkFile::begun);
  return files;
}

std::string_view read_at(const File& file, std::size_t offset, std::span<char> buffer) {
  const ssize_t count =
      pread(file.descriptor(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
  if (count < 0) throw SystemError(errno, "cannot read the marks", "Check the disk");
  return {buffer.data(), static_cast<std::size_t>(count)};
}

std::string_view remedy_for_loss(int cause) {
  if (cause == EMFILE || cause == ENFILE) return "Raise the limit on open files, as with ulimit -n";
  if (cause == ENOENT) return "Its folder was removed during the run. Record elsewhere, with -o";
  if (cause == ENOMEM) return "Allow the program more memory";
  if (cause == EFBIG) return "Raise the limit on the size of files, as with ulimit -f";
  if (cause == ENOSPC || cause == EDQUOT) return "Record to a disk with more room";
  return "Record to a folder that every process of the program may write to";
}

}  // namespace

bool is_unlocked(const File& file) {
  const bool free = flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0;
  flock(file.descriptor(), LOCK_UN);
  return free;
}

std::size_t finished_length(std::string_view bytes) {
  std::size_t length = 0;
  for (mark::Record record{}; length + sizeof record <= bytes.size();) {
    std::memcpy(&record, &bytes[length], sizeof record);
    const bool has_text = has_bytes(static_cast<mark::Kind>(record.tag & 0xFFU));
    const std::size_t text = has_text ? std::min<std::size_t>(record.value, mark::longest_name) : 0;
    const std::size_t next = length + sizeof record * (1 + mark::records_for_text(text));
    if (record.tag == 0 || next > bytes.size()) break;
    length = next;
  }
  return length;
}

bool MarkReader::deliver(std::string_view bytes, Nanos limit, Tail& tail, MarkPairing& pairing) {
  using enum mark::Kind;
  for (mark::Record record{}; !bytes.empty();) {
    std::memcpy(&record, bytes.data(), sizeof record);
    const auto kind = static_cast<mark::Kind>(record.tag & 0xFFU);
    const std::uint64_t key = record.tag >> 8U;
    if (kind < begin || kind > request || (has_bytes(kind) && record.value > mark::longest_name))
      return false;
    tail.waits = (kind <= resume || kind == thread || kind == drop) &&
                 record.value > static_cast<std::uint64_t>(limit.count());
    if (tail.waits) return true;
    std::size_t length = sizeof record;
    if (has_bytes(kind)) {
      const std::string_view content = bytes.substr(length, record.value);
      if (kind == name) pairing.define(key, content);
      if (kind == request && !pairing.add_request(key, content)) return false;
      length += sizeof record * mark::records_for_text(record.value);
    } else if (kind == task || kind == thread) {
      if (kind == thread) tail.thread = static_cast<std::uint32_t>(key);
      tail.task = kind == task ? record.value : 0;
      pairing.select(tail.process, tail.thread, tail.task);
    } else if (kind == sealed) {
      tail.next = tail.end;
      return true;
    } else {
      has_holes_ = has_holes_ || kind == lost;
      pairing.add(kind, key, record.value);
    }
    bytes.remove_prefix(length);
    tail.next += length;
  }
  return true;
}

bool MarkReader::read_tail(const File& file, Nanos limit, Tail& tail, MarkPairing& pairing) {
  pairing.select(tail.process, tail.thread, tail.task);
  tail.waits = false;
  std::string buffer;
  // Most tails have nothing new, which a small read shows.
  for (std::size_t step = 4096; tail.next < tail.end && !tail.waits; step = 65536) {
    buffer.resize(std::min(step, tail.end - tail.next));
    const std::size_t length = finished_length(read_at(file, tail.next, buffer));
    // A value may have been read just before the tag that vouches for it, so it is read again.
    const std::string_view again = read_at(file, tail.next, std::span(buffer).first(length));
    const std::string_view records = again.substr(0, finished_length(again));
    if (records.empty()) break;
    if (!deliver(records, limit, tail, pairing)) return false;
  }
  return true;
}

void MarkReader::read_file_until(const Path& path, Nanos limit, Progress& progress,
                                 MarkPairing& pairing) {
  const File file = open_for_reading(path);
  bool damaged = false;
  for (mark::ChunkHeader header{};; progress.size += header.size) {
    const std::size_t got =
        read_at(file, progress.size, {reinterpret_cast<char*>(&header), sizeof header}).size();
    // The writer may be between reserving a chunk and starting it, which it does for one at a time.
    if (got == 0 || (got == sizeof header && header.magic == 0)) break;
    damaged = got < sizeof header || header.magic != mark::chunk_magic ||
              header.size < sizeof header || header.size > mark::largest_chunk ||
              header.size % sizeof(mark::Record) != 0;
    if (damaged) break;
    progress.tails.push_back({progress.size + sizeof header, progress.size + header.size,
                              header.process, header.thread});
  }
  damaged = damaged || lseek(file.descriptor(), 0, SEEK_END) < static_cast<off_t>(progress.size);
  // A process that exits seals nothing.
  const auto writer = parse_integer(split(path.filename().native(), '-').front()).value_or(0);
  const bool ended = limit != Nanos::max() && writer > 0 &&
                     kill(static_cast<pid_t>(writer), 0) != 0 && errno == ESRCH &&
                     is_unlocked(file);
  for (Tail& tail : progress.tails) {
    if (!progress.damaged) progress.damaged = !read_tail(file, limit, tail, pairing);
  }
  progress.damaged = progress.damaged || damaged;
  std::erase_if(progress.tails,
                [&](const Tail& tail) { return tail.next >= tail.end || (ended && !tail.waits); });
}

void MarkReader::read_until(Nanos limit, MarkPairing& pairing, Marks& marks) {
  for (const MarkPairing::Strand& strand : std::exchange(carried_, {})) {
    pairing.select(strand.process, strand.thread, strand.task);
    for (const auto [value, tag] : strand.records)
      pairing.add(static_cast<mark::Kind>(tag & 0xFFU), tag >> 8U, value);
  }
  std::vector<MarkFile> files = mark_files(folder_);
  std::erase_if(files, [&](const MarkFile& file) {
    const Progress& progress = files_[file.path.filename()];
    return file.begun > limit || progress.damaged ||
           (progress.tails.empty() && progress.size == file.size);
  });
  // Untouched pages cost nothing, whereas growing the vector would briefly hold it twice.
  std::size_t most = marks.spans.size();
  for (const MarkFile& file : files) most += file.size / (2 * sizeof(mark::Record));
  if (marks.spans.empty()) marks.spans.reserve(std::min<std::size_t>(most, 100'000'000));

  for (const MarkFile& file : files) {
    Progress& progress = files_[file.path.filename()];
    read_file_until(file.path, limit, progress, pairing);
    if (!progress.damaged) continue;
    marks.warnings.push_back(
        {"marks-lost", text("{} is cut or damaged, so its later marks were dropped.",
                            in_quotes(file.path.native()))});
  }
}

void MarkReader::warn_of_losses(Marks& marks) const {
  // A copy of the folder may hold several counts of one loss.
  std::map<std::int64_t, std::map<std::string, std::int64_t>> counts;
  for (const Path& note : list_folder(folder_, mark::loss_prefix)) {
    const std::vector<std::string> parts = split(note.filename().native(), '.');
    if (parts.size() != 5) continue;
    std::int64_t& count = counts[parse_integer(parts[3]).value_or(0)][parts[1] + "." + parts[2]];
    count = std::clamp<std::int64_t>(parse_integer(parts[4]).value_or(0), count, 1LL << 48U);
  }
  for (const auto& [code, losses] : counts) {
    double sum = 0;
    for (const auto& loss : losses) sum += static_cast<double>(loss.second);
    const int cause = static_cast<int>(code);
    marks.warnings.push_back(
        {"marks-lost",
         text("{}, so {:.0f} marks, or about {:.0f} calls of regions, are missing: {}. {}.",
              cause == ENOSPC || cause == EDQUOT ? "There was no space for some marks"
                                                 : "Some marks could not be stored",
              sum, std::ceil(sum / 2), errno_text(cause), remedy_for_loss(cause))});
  }
  // A full disk may have no room even for a count. A file is empty for a moment when it is new.
  const auto empty = [](const MarkFile& file) {
    return file.size == 0 && abs(now() - file.begun) > 50ms;
  };
  if (!counts.empty() || (!has_holes_ && std::ranges::none_of(mark_files(folder_), empty))) return;
  marks.warnings.push_back({"marks-lost",
                            "There was no space for some marks, so regions lack "
                            "some of their calls. Record to a disk with more room."});
}

void MarkReader::read_rest(const Extent& extent, Marks& marks) && {
  MarkPairing pairing(marks, names_);
  read_until(Nanos::max(), pairing, marks);
  warn_of_losses(marks);
  pairing.finish(extent, nullptr);
}

void MarkReader::advance(const Extent& extent, Nanos repeated_from, Marks& marks) {
  MarkPairing pairing(marks, names_);
  read_until(extent.end, pairing, marks);
  MarkPairing::Carry carry{repeated_from};
  pairing.finish(extent, &carry);
  carried_ = std::move(carry.strands);
}

Nanos MarkReader::time_after(Nanos from, std::size_t bytes) const {
  std::size_t sum = 0;
  for (const MarkFile& file : mark_files(folder_)) {
    if (sum > bytes) return file.begun;
    if (file.begun > from) sum += file.size;
  }
  return latest_time;
}

std::size_t MarkReader::size() const {
  std::size_t sum = 0;
  for (const MarkFile& file : mark_files(folder_)) sum += file.size;
  return sum;
}

std::vector<Path> MarkReader::remove_read() {
  std::vector<Path> removed;
  std::erase_if(files_, [&](const auto& entry) {
    const Progress& progress = entry.second;
    if (progress.size == 0 || (!progress.tails.empty() && !progress.damaged)) return false;
    const File file(folder_ / entry.first, O_RDONLY);
    // Its process takes the lock to add a chunk, and then sees that the file has gone.
    if (!file || flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) return false;
    const bool read = progress.damaged ||
                      lseek(file.descriptor(), 0, SEEK_END) == static_cast<off_t>(progress.size);
    const bool gone = read && unlink((folder_ / entry.first).c_str()) == 0;
    if (gone) removed.push_back(folder_ / entry.first);
    flock(file.descriptor(), LOCK_UN);
    return gone;
  });
  return removed;
}

}  // namespace joulemark::detail::inline format_folder
