#pragma once

#include <unordered_map>

#include <set>
#include "format/mark_timing.h"
#include "mark/layout.h"
#include "model/marks.h"

namespace joulemark::detail::inline format_folder {

/// Pairs the beginnings and ends of one run's marks into spans.
///
/// An end takes the latest open region of its name on its own track. Those that find none wait for
/// `finish`, which looks again in order of time: on the track, in the process, and then anywhere.
class MarkPairing {
 public:
  using Names = std::unordered_map<std::uint64_t, std::string>;
  /// Records of one track.
  struct Strand {
    std::uint32_t process = 0;
    std::uint32_t thread = 0;
    std::uint64_t task = 0;
    std::vector<mark::Record> records;
  };
  /// What a later pairing must be given first, so that it can go on where this one stopped.
  struct Carry {
    Nanos from{};  ///< Spans that ended before this are left out.
    std::vector<Strand> strands;
  };

  /// `names` gains the texts that are defined, and must outlive it.
  MarkPairing(Marks& marks, Names& names)
      : marks_(marks), names_(names), first_span_(marks.spans.size()) {}

  /// Says whose records follow. Each thread's records within a file must come in order.
  void select(std::uint32_t process, std::uint32_t thread, std::uint64_t task);
  void define(std::uint64_t key, std::string_view name);
  /// Returns false if the bytes are damaged.
  bool add_request(std::uint64_t key, std::string_view bytes);
  /// For every kind that is not about the chunk, the track, a name or a request.
  void add(mark::Kind kind, std::uint64_t key, std::uint64_t value);
  /// With a `carry`, more records will follow. It has the spans that are finished here as resumed
  /// ones, so that each call counts once.
  void finish(const Extent& extent, Carry* carry);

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
    std::uint32_t thread = 0;
    std::uint64_t task = 0;
    /// In order of beginning. Ended ones leave only from the back.
    std::vector<std::uint32_t> open;
  };
  /// What a track knows of one name.
  struct Calls {
    std::vector<std::uint32_t> open;  ///< Oldest first.
    bool recurs = false;
    std::optional<std::size_t> last_step;
  };

  Calls& calls_of(std::uint32_t track, std::uint32_t name) {
    return calls_[std::uint64_t{track} << 32U | name];
  }
  std::uint32_t name_of(std::uint64_t key);
  void close(std::uint32_t span, mark::Kind kind, Nanos time);
  void add_end(mark::Kind kind, std::uint32_t name, Nanos time);
  void add_work(std::uint32_t unit, double amount);
  void attach(Work work, std::uint32_t span);
  void add_step(std::uint64_t flags, Nanos usual);
  void note_hole();
  void pair_loose_marks();
  void place_loose_work();
  [[nodiscard]] std::string text_of(std::uint32_t name) const;
  void carry_span(std::uint32_t index, const Span& as_marked, const Step* as_step, Carry& carry);
  void correct_times(const Extent& extent);
  void fill(Carry& carry, const std::vector<Span>& as_marked);

  Marks& marks_;
  Names& names_;
  std::size_t first_span_;
  /// Names get local numbers at first sight, because their text may come later.
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
  std::vector<std::uint64_t> keys_;
  std::vector<Track> tracks_;
  std::unordered_map<std::uint64_t, Calls> calls_;
  std::vector<std::uint32_t> device_lists_{0};  ///< Their names, by Span::devices until `finish`.
  std::vector<Step> steps_;
  std::set<std::uint32_t> dropped_;  ///< These two hold spans.
  std::set<std::uint32_t> over_hole_;
  bool has_holes_ = false;
  Delays delays_;
  std::uint32_t track_id_ = 0;
  std::vector<Loose> loose_;
  LooseWork next_work_;
  std::vector<LooseWork> loose_work_;
  std::size_t first_work_ = marks_.work.size();
};

}  // namespace joulemark::detail::inline format_folder
