#pragma once

#include <unordered_map>

#include "mark/layout.h"
#include "model/marks.h"

namespace joulemark::detail::inline format_folder {

/// Pairs the beginnings and ends of one run's marks into spans.
///
/// An end takes the latest open region of its name on its own track. Those that find none wait for
/// `finish`, which looks across files, then across the process's threads, then across processes.
class MarkPairing {
 public:
  explicit MarkPairing(Marks& marks) : marks_(marks), first_span_(marks.spans.size()) {}

  /// Says whose records follow. Each thread's records within a file must come in order.
  void select(std::uint32_t process, std::uint32_t thread, std::uint64_t task);
  void define(std::uint64_t key, std::string_view name);
  /// For the kinds that carry a time, and for work.
  void add(mark::Kind kind, std::uint64_t key, std::uint64_t value);
  /// The selected thread's later records are missing, so its open regions have no known end.
  void drop_open();
  void end_file();
  void finish(const Extent& extent);

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Loose {
    Nanos time{};
    mark::Kind kind = mark::Kind::begin;
    std::uint32_t name = 0;
    std::uint32_t track = 0;
    std::uint32_t span = 0;  ///< Of a beginning.
  };
  /// Work for a region that another track began.
  struct LooseWork {
    Nanos time{};
    std::uint32_t region = none;
    Work work;
  };
  struct Track {
    std::uint32_t process = 0;
    /// In order of beginning. Ended ones leave only from the back.
    std::vector<std::uint32_t> open;
    /// The open spans of each name, oldest first.
    std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> by_name;
  };

  std::uint32_t name_of(std::uint64_t key);
  void close(std::uint32_t span, mark::Kind kind, Nanos time);
  void add_end(mark::Kind kind, std::uint32_t name, Nanos time);
  void add_work(std::uint32_t unit, double amount);
  void attach(Work work, std::uint32_t span);
  void pair_loose_marks();
  void place_loose_work();

  Marks& marks_;
  std::size_t first_span_;
  /// Names get local numbers at first sight, because their text may come later.
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
  std::vector<std::string> texts_;
  std::unordered_map<std::uint32_t, Track> tracks_;
  std::unordered_map<std::uint32_t, std::uint32_t> processes_;  ///< Of the tracks of loose marks.
  std::uint32_t track_id_ = 0;
  Track* track_ = nullptr;
  std::vector<Loose> loose_;
  LooseWork next_work_;
  std::vector<LooseWork> loose_work_;
  std::size_t first_work_ = marks_.work.size();
};

}  // namespace joulemark::detail::inline format_folder
