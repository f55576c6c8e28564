#pragma once

#include <functional>
#include <optional>
#include <span>

#include "model/marks.h"

namespace joulemark::detail::inline regions_folder {

/// A region's place in the tree. Path 0 is the root, which stands for unmarked time.
using PathId = std::uint32_t;
/// A combination of open regions. State 0 is the one in which none is open.
using StateId = std::uint32_t;
/// Stands for any of the combinations that are too many, or too large, to be told apart. Its one
/// owner is no path of the tree.
inline constexpr StateId crowd_state = 1;
inline constexpr PathId crowd_path = UINT32_MAX;

/// Every distinct path of nested names.
class RegionTree {
 public:
  static constexpr std::size_t most_paths = 100'000;
  static constexpr std::uint32_t deepest = 64;

  struct Node {
    RegionName name;
    PathId parent = 0;
    std::uint32_t depth = 0;
  };

  /// Past `most_paths`, new names share one child of each parent. Past `deepest`, they go beside
  /// their parent.
  PathId child(PathId parent, const RegionName& name);

  std::vector<Node> nodes{1};
  bool overflowed = false;

 private:
  std::map<std::pair<PathId, RegionName>, PathId> children_;
};

/// Which regions are open at each moment on one clock: time, cut into cells at every mark.
class Timeline {
 public:
  /// One of a state's innermost regions, and its share of the state's energy.
  struct Owner {
    PathId path = 0;
    double share = 1;
  };

  /// How a path stands from some time on, within a crowd. None is open outside one.
  struct Change {
    Nanos time{};
    PathId path = 0;
    std::uint32_t innermost : 31 = 0;  ///< The calls that have no other within them.
    std::uint32_t open : 1 = 0;
  };
  /// What the calls of a path that count here come to.
  struct Presence {
    Nanos open{};  ///< The time for which at least one was open.
    bool called = false;
    bool named_devices = false;
  };
  struct Options {
    /// For each of Marks::device_lists, whether its spans count. Others only give their children a
    /// path. If it is empty, all count.
    std::vector<bool> counted;
    Extent timed{Nanos::min(), Nanos::max()};  ///< For Presence::open.
    /// Is told each span, with the devices that it inherits, and its path, in order of their
    /// starts.
    std::function<void(const Span&, PathId)> visit;
  };

  /// Sorts the spans, and adds their paths to `tree`, which must outlive it. Time and memory grow
  /// linearly with the spans, however they overlap.
  Timeline(Marks& marks, RegionTree& tree, const Options& options);

  /// Calls `visit(state, length)` for the parts of the cells between two times. `cursor` speeds up
  /// calls that move forward: start it at 0, and keep it between them.
  template <class Visit>
  void walk(Nanos from, Nanos to, std::size_t& cursor, Visit visit) const {
    constexpr std::size_t near = 64;
    if (starts_[cursor] > from || starts_[std::min(cursor + near, states_.size())] < from)
      cursor = cell_at(from);
    while (starts_[cursor + 1] < from) ++cursor;
    for (; from < to; ++cursor) {
      const Nanos end = std::min(to, starts_[cursor + 1]);
      if (end > from) visit(states_[cursor], end - from);
      if (end == to) return;
      from = end;
    }
  }

  /// The state, if the same regions are open throughout.
  [[nodiscard]] std::optional<StateId> only_state(Nanos from, Nanos to) const;
  [[nodiscard]] std::span<const Owner> owners(StateId state) const {
    return std::span(owners_).subspan(first_owner_[state],
                                      first_owner_[state + 1] - first_owner_[state]);
  }
  /// The region that was innermost in `before`, if `after` is just what enclosed it. Otherwise 0.
  [[nodiscard]] PathId ended_within(StateId before, StateId after) const;
  /// Identifies the state in every timeline of its tree.
  [[nodiscard]] std::uint64_t key(StateId state) const { return keys_[state]; }
  [[nodiscard]] std::span<const Change> changes() const { return changes_; }
  [[nodiscard]] Presence presence(PathId path) const {
    return path < presences_.size() ? presences_[path] : Presence{};
  }
  /// Replaces `paths` with all regions that are open in the state, each once. A crowd has none.
  void open_paths(StateId state, std::vector<PathId>& paths) const;

 private:
  class Builder;

  [[nodiscard]] std::size_t cell_at(Nanos time) const;

  const RegionTree& tree_;
  /// One more than there are cells, from the earliest time to the latest.
  std::vector<Nanos> starts_;
  std::vector<StateId> states_;
  std::vector<Owner> owners_{{}, {crowd_path}};
  std::vector<std::size_t> first_owner_{0, 1, 2};
  std::vector<std::uint64_t> keys_{0, 1};
  std::vector<Change> changes_;
  std::vector<Presence> presences_;
};

}  // namespace joulemark::detail::inline regions_folder
