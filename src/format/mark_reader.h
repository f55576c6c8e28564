#pragma once

#include <map>

#include "base/file.h"
#include "format/mark_pairing.h"

namespace joulemark::detail::inline format_folder {

/// Whether no writer has a chunk of this file of marks mapped.
bool is_unlocked(const File& file);
/// The length of the whole records that `bytes` start with.
std::size_t finished_length(std::string_view bytes);

/// A place in the marks of a run, from which they can be read on. Files may be damaged or still
/// growing; what is dropped is named in the warnings of the Marks. If a call throws, the reader
/// must not be used again, so work on a copy.
class MarkReader {
 public:
  /// `run` holds the `marks` folder, if there is one.
  explicit MarkReader(const Path& run) : folder_(run / mark::folder_name) {}

  /// Adds all regions from here on that lie within `extent`.
  void read_rest(const Extent& extent, Marks& marks) &&;
  /// Adds those up to the end of `extent`, and moves there. Spans that are unfinished then, or
  /// ended after `repeated_from`, come again in the next read: the finished ones as resumed.
  void advance(const Extent& extent, Nanos repeated_from, Marks& marks);

  /// The time by which about so many bytes had been written, from `from` on. If there are fewer,
  /// it is `latest_time`.
  [[nodiscard]] Nanos time_after(Nanos from, std::size_t bytes) const;
  /// Of all the files.
  [[nodiscard]] std::size_t size() const;
  /// Removes the files that have been read and will not change. Returns their paths.
  std::vector<Path> remove_read();

 private:
  /// The part of a chunk that has not been read.
  struct Tail {
    std::size_t next = 0;
    std::size_t end = 0;
    std::uint32_t process = 0;
    std::uint32_t thread = 0;
    std::uint64_t task = 0;
    bool waits = false;  ///< It has records that were too late for the last read.
  };
  struct Progress {
    std::size_t size = 0;  ///< Of the chunks that have been seen.
    std::vector<Tail> tails;
    bool damaged = false;
  };

  void read_until(Nanos limit, MarkPairing& pairing, Marks& marks);
  void read_file_until(const Path& path, Nanos limit, Progress& progress, MarkPairing& pairing);
  /// These two return false at damage.
  bool read_tail(const File& file, Nanos limit, Tail& tail, MarkPairing& pairing);
  bool deliver(std::string_view bytes, Nanos limit, Tail& tail, MarkPairing& pairing);
  void warn_of_losses(Marks& marks) const;

  Path folder_;
  std::map<Path, Progress> files_;
  MarkPairing::Names names_;
  std::vector<MarkPairing::Strand> carried_;
  bool has_holes_ = false;
};

}  // namespace joulemark::detail::inline format_folder
