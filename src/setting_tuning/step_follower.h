#pragma once

#include <map>

#include "base/file.h"
#include "base/time.h"
#include "mark/layout.h"

namespace joulemark::detail::inline setting_tuning_folder {

/// Follows one region in the marks of a running program, as they are written.
///
/// Several ranks may each mark it. So it follows one thread, and only once that has ended, another.
class StepFollower {
 public:
  struct Edge {
    Nanos time{};
    bool begins = false;
    double work = 0;  ///< With this, it is no edge, but work that was declared after the last one.
  };

  /// `run` holds the `marks` folder.
  StepFollower(const Path& run, std::string_view name);

  /// Those since the last call, in order.
  std::vector<Edge> poll();

 private:
  struct Chunk {
    std::size_t next = 0;
    std::size_t end = 0;
    int thread = 0;
    Nanos latest{};  ///< Edge.
  };
  struct Progress {
    std::size_t size = 0;  ///< Of the chunks that have been seen.
    std::vector<Chunk> open;
    bool done = false;  ///< Its writer has ended.
  };
  struct Found {
    Edge edge;
    int thread = 0;
    std::uint64_t unit = 0;
  };

  void read_new(const Path& path, Progress& progress, std::vector<Found>& found) const;
  void read_chunk_tail(const File& file, Chunk& chunk, std::vector<Found>& found) const;

  Path folder_;
  std::uint64_t key_;
  std::map<Path, Progress> files_;
  int leader_ = 0;
  std::uint64_t unit_ =
      0;  ///< Of the work that counts: tokens, or else the first that is declared.
};

}  // namespace joulemark::detail::inline setting_tuning_folder
