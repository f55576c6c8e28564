#include "format/mark_reader.h"

#include <algorithm>

#include "base/text.h"
#include "format/mark_pairing.h"

namespace joulemark::detail::inline format_folder {
namespace {

enum class Ended : std::uint8_t { whole, damaged, out_of_space };

Ended read_chunk(const mark::ChunkHeader& header, std::span<const mark::Record> records,
                 MarkPairing& pairing) {
  pairing.select(header.process, header.thread, 0);
  for (std::size_t i = 0; i < records.size() && records[i].tag != 0; ++i) {
    const auto [value, tag] = records[i];
    const auto kind = static_cast<mark::Kind>(tag & 0xFFU);
    if (kind == mark::Kind::name) {
      const std::size_t count = mark::records_for_text(value);
      if (value > mark::longest_name || i + count >= records.size()) return Ended::damaged;
      pairing.define(tag >> 8U, {reinterpret_cast<const char*>(records.data() + i + 1), value});
      i += count;
    } else if (kind == mark::Kind::task) {
      pairing.select(header.process, header.thread, value);
    } else if (kind == mark::Kind::lost) {
      pairing.drop_open();
      return Ended::out_of_space;
    } else if (kind >= mark::Kind::begin && kind <= mark::Kind::work_for) {
      pairing.add(kind, tag >> 8U, value);
    } else {
      return Ended::damaged;
    }
  }
  return Ended::whole;
}

template <class Value>
std::size_t read_values(const File& file, std::span<Value> values) {
  return read_fully(file, {reinterpret_cast<char*>(values.data()), values.size_bytes()});
}

Ended read_mark_file(const Path& path, MarkPairing& pairing) {
  const File file = open_for_reading(path);
  std::vector<mark::Record> records;
  Ended result = Ended::out_of_space;  // What an empty file means.
  for (bool first = true;; first = false) {
    mark::ChunkHeader header{};
    const std::size_t got = read_values(file, std::span(&header, 1));
    if (got == 0) return result;
    if (first) result = Ended::whole;
    // The writer was between reserving a chunk and starting it, which it does for one at a time.
    if (got == sizeof header && header.magic == 0) return result;
    if (got < sizeof header || header.magic != mark::chunk_magic || header.size < sizeof header ||
        header.size > mark::largest_chunk || header.size % sizeof(mark::Record) != 0) {
      return Ended::damaged;
    }
    const std::size_t expected = header.size / sizeof(mark::Record) - 1;
    records.resize(expected);
    records.resize(read_values(file, std::span(records)) / sizeof(mark::Record));
    const Ended ended = read_chunk(header, records, pairing);
    if (ended == Ended::damaged || records.size() < expected) return Ended::damaged;
    if (ended == Ended::out_of_space) result = ended;
  }
}

}  // namespace

void read_mark_files(const Path& run, const Extent& extent, Marks& marks) {
  std::vector<Path> files = list_folder(run / mark::folder_name);
  std::erase_if(files, [](const Path& path) { return !contains(path.filename().native(), "-"); });
  // Untouched pages cost nothing, whereas growing the vector would briefly hold it twice.
  std::size_t most = marks.spans.size();
  for (const Path& path : files) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (!error) most += size / (2 * sizeof(mark::Record));
  }
  if (marks.spans.empty()) marks.spans.reserve(std::min<std::size_t>(most, 100'000'000));

  MarkPairing pairing(marks);
  for (const Path& path : files) {
    const Ended ended = read_mark_file(path, pairing);
    pairing.end_file();
    if (ended == Ended::damaged) {
      marks.warnings.push_back(
          {"marks-lost", text("{} is cut or damaged, so its later marks were dropped.",
                              in_quotes(path.native()))});
    } else if (ended == Ended::out_of_space) {
      marks.warnings.push_back({"marks-lost",
                                "There was no space for some marks, so regions lack "
                                "some of their calls. Record to a disk with more room."});
    }
  }
  pairing.finish(extent);
}

}  // namespace joulemark::detail::inline format_folder
