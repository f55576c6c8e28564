#pragma once

// A run's `marks` folder has a series of files for each process that marked. A file is a sequence
// of chunks. A chunk is a ChunkHeader followed by records, and belongs to one thread at a time.
//
// A thread maps its chunk and stores records into it, with no lock or system call. The pages
// belong to the kernel, so they outlive SIGKILL. A record's tag is stored last, and a zero tag ends
// the chunk, so a reader sees only whole records at any moment. docs/format.md is the
// specification.

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace joulemark::detail::mark {

inline constexpr const char* folder_variable = "JOULEMARK_DIR";
/// The folders of enclosing recorders, one on each line.
inline constexpr const char* outer_folders_variable = "JOULEMARK_OUTER_DIRS";
inline constexpr const char* folder_name = "marks";
/// Appears in the marks folder when its run has ended.
inline constexpr const char* closed_name = "closed";

/// Begins the names of empty files that count lost marks: lost.PROCESS.TIME.ERRNO.COUNT
inline constexpr const char* loss_prefix = "lost.";
inline constexpr std::uint32_t chunk_magic = 0x314B'4D4A;  // "JMK1"
inline constexpr std::size_t largest_chunk = std::size_t{1} << 20U;
/// A process then begins another file, so that a recorder can remove those that it is done with.
inline constexpr std::size_t full_file = std::size_t{2} << 20U;
inline constexpr std::size_t longest_name = 1000;

struct ChunkHeader {
  std::uint32_t magic;
  std::uint32_t size;  ///< In bytes, with this header.
  std::uint32_t process;
  std::uint32_t thread;
};
static_assert(sizeof(ChunkHeader) == 16);

enum class Kind : std::uint8_t {
  begin = 1,  ///< The value is a time, as for the next three.
  end = 2,
  cancel = 3,    ///< Discards the open region that began at that time, or else the latest.
  resume = 4,    ///< Begins a region without counting a call.
  work = 5,      ///< The value is a double, and the key is the unit's.
  name = 6,      ///< The value is a length. That many bytes follow, padded to whole records.
  task = 7,      ///< The value is the coroutine that the next records belong to; 0 for none.
  lost = 8,      ///< Records of the thread are missing here.
  work_for = 9,  ///< The next work is for the region of this key that is open at this time.
  thread = 10,   ///< From this time on, the chunk belongs to the thread whose id is the key.
  sealed = 11,   ///< Nothing follows in this chunk.
  delay = 12,    ///< A GPU reached the process's mark of this time so much later: the key, in ns.
  devices = 13,  ///< The latest open region is only about the devices whose ids the key names.
  step = 14,     ///< It is a step of a loop. The value is a sum of the two flags below.
  drop = 15,     ///< As `end`, for a step whose loop was abandoned at this time, or earlier.
  request = 16,  ///< As `name`, for the present state of the request with this key.
};

/// Whether the value is the length of bytes that follow.
constexpr bool has_bytes(Kind kind) { return kind == Kind::name || kind == Kind::request; }

inline constexpr std::uint64_t first_step = 1;
/// It was asked for by hand, and not by a `for` loop, which would have said when it was over.
inline constexpr std::uint64_t open_ended_step = 2;

struct Record {
  std::uint64_t value;
  std::uint64_t tag;  ///< A name's key, shifted left by 8, plus the kind.
};
static_assert(sizeof(Record) == 16);

/// FNV-1a. Stored files depend on it.
constexpr std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100'0000'01B3;
  return hash;
}

/// A name's identity, a 56-bit hash. Threads and processes agree on it without sharing a table.
constexpr std::uint64_t key_of(std::string_view name) {
  const std::uint64_t hash =
      hash_of({name.data(), name.size() < longest_name ? name.size() : longest_name});
  return (hash ^ (hash << 40U)) >> 8U;
}

constexpr std::size_t records_for_text(std::size_t length) {
  return (length + sizeof(Record) - 1) / sizeof(Record);
}

}  // namespace joulemark::detail::mark
