#include "regions/timeline.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

namespace joulemark::detail::inline regions_folder {
namespace {

// The fit's cost grows with the combinations of regions that it tells apart.
constexpr std::size_t most_owners = 8;
constexpr std::size_t most_combinations = 192;
constexpr Nanos combinations_last = 60s;

/// A well-mixed number for a path. Sums of these identify combinations of paths.
std::uint64_t fingerprint(PathId path) {
  std::uint64_t bits = (path + 1) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8'FEB8'6659'FD93;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8'FEB8'6659'FD93;
  return bits ^ (bits >> 32U);
}

}  // namespace

/// A set of paths that takes constant time for a change, and for each member that is visited.
class PathSet {
 public:
  void insert(PathId path) {
    if (path >= positions_.size()) positions_.resize(2 * std::size_t{path});
    positions_[path] = members.size();
    members.push_back(path);
  }
  void erase(PathId path) {
    positions_[members.back()] = positions_[path];
    members[positions_[path]] = members.back();
    members.pop_back();
  }

  std::vector<PathId> members;

 private:
  std::vector<std::size_t> positions_;
};

PathId RegionTree::child(PathId parent, const RegionName& name) {
  if (nodes[parent].depth == deepest) {
    overflowed = true;
    parent = nodes[parent].parent;
  }
  std::pair key(parent, name);
  if (nodes.size() > most_paths && !children_.contains(key)) {
    overflowed = true;
    key.second = {"(other regions)"};
    if (nodes[parent].name == key.second) return parent;
  }
  const auto [entry, added] = children_.try_emplace(key, nodes.size());
  if (added) nodes.push_back({key.second, parent, nodes[parent].depth + 1});
  return entry->second;
}

/// Sweeps once over the spans, in order of their starts.
class Timeline::Builder {
 public:
  Builder(Timeline& timeline, const Marks& marks, RegionTree& tree, const Options& options)
      : timeline_(timeline),
        marks_(marks),
        tree_(tree),
        options_(options),
        stacks_(marks.threads.size()) {}

  void open(Span span) {
    close_until(span.start);
    std::uint32_t parent = enclosing(span.track, span);
    if (parent == none) parent = enclosing(marks_.threads[span.track], span);
    for (std::uint32_t at = parent; marks_.interleaved[span.track] && at != none;
         at = calls_[at].parent) {
      if (tree_.nodes[calls_[at].path].name == marks_.names[span.name]) parent = calls_[at].parent;
    }
    const Call outer = parent == none ? Call{} : calls_[parent];
    if (span.devices == 0) span.devices = outer.devices;
    const Call call{.path = path_of(outer.path, span.name),
                    .parent = outer.counts ? parent : outer.parent,
                    .devices = span.devices,
                    .counts = options_.counted.empty() || options_.counted[span.devices]};
    if (options_.visit) options_.visit(span, call.path);
    usage_.resize(tree_.nodes.size());
    timeline_.presences_.resize(tree_.nodes.size());
    Presence& presence = timeline_.presences_[call.path];
    presence.called = presence.called || call.counts;
    presence.named_devices = presence.named_devices || (call.counts && span.devices != 0);
    if (span.end == span.start) return;
    if (call.counts) change(call, span.start, true);

    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(calls_.size()));
      calls_.emplace_back();
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    calls_[index] = call;
    stacks_[span.track].push_back({span.end, index});
    ends_.emplace(span.end, --order_, index);
  }

  void close_until(Nanos time) {
    while (!ends_.empty() && std::get<0>(ends_.top()) <= time) {
      const auto [end, order, index] = ends_.top();
      ends_.pop();
      free_.push_back(index);
      if (calls_[index].counts) change(calls_[index], end, false);
    }
  }

  /// Begins the cell that the changes at the latest time lead to.
  void settle() {
    if (time_ == Nanos::min()) return;
    const StateId state = present_state();
    const bool crowded = state == crowd_state;
    const bool was_crowded = timeline_.states_.back() == crowd_state;
    const auto note = [&](const std::vector<PathId>& paths) {
      for (const PathId path : paths) {
        Change& noted = timeline_.changes_.emplace_back(Change{time_, path});
        noted.innermost = crowded ? usage_[path].innermost & 0x7FFF'FFFFU : 0;
        noted.open = crowded && usage_[path].open > 0;
      }
    };
    if (was_crowded) note(changed_);
    if (crowded != was_crowded) note(open_.members);
    changed_.clear();
    if (crowded && was_crowded) return;
    timeline_.starts_.push_back(time_);
    timeline_.states_.push_back(state);
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Call {
    PathId path = 0;
    std::uint32_t parent = none;  ///< The innermost call around it that counts.
    std::uint32_t children = 0;
    std::uint16_t devices = 0;
    bool counts = false;
  };
  struct Usage {
    std::uint32_t open = 0;
    std::uint32_t innermost = 0;
    Nanos since{};
  };
  struct Stacked {
    Nanos end;
    std::uint32_t call;
  };

  /// The innermost open call on a track that contains the span. A stack's ends never rise.
  std::uint32_t enclosing(std::uint32_t track, const Span& span) {
    std::vector<Stacked>& stack = stacks_[track];
    const auto contains = [&](const Stacked& outer) {
      return outer.end >= span.end && outer.end > span.start;
    };
    const auto after = std::ranges::partition_point(stack, contains);
    const std::uint32_t call = after == stack.begin() ? none : (after - 1)->call;
    // Whatever the others would contain from here on, this span contains too, and began later.
    if (track == span.track && span.end > span.start) stack.erase(after, stack.end());
    return call;
  }

  PathId path_of(PathId parent, std::uint32_t name) {
    const auto [entry, added] = paths_.try_emplace(std::uint64_t{parent} << 32U | name);
    if (added) entry->second = tree_.child(parent, marks_.names[name]);
    return entry->second;
  }

  void change(const Call& call, Nanos time, bool begins) {
    if (time != time_) settle();
    time_ = time;
    if (call.parent != none) {
      Call& parent = calls_[call.parent];
      if (begins ? parent.children++ == 0 : --parent.children == 0)
        set_innermost(parent.path, !begins);
    }
    set_innermost(call.path, begins);
    Usage& usage = usage_[call.path];
    const Nanos within = std::clamp(time, options_.timed.begin, options_.timed.end);
    if (begins && usage.open++ == 0) {
      usage.since = within;
      open_.insert(call.path);
    } else if (!begins && --usage.open == 0) {
      timeline_.presences_[call.path].open += within - usage.since;
      open_.erase(call.path);
    }
  }

  void set_innermost(PathId path, bool joins) {
    Usage& usage = usage_[path];
    changed_.push_back(path);
    combination_ += joins ? fingerprint(path) : 0 - fingerprint(path);
    innermost_calls_ += joins ? 1 : -1;
    if (joins && usage.innermost++ == 0) innermost_.insert(path);
    if (!joins && --usage.innermost == 0) innermost_.erase(path);
  }

  bool admits_combination() {
    // Ranks that are all in one region are always worth telling apart.
    constexpr int most_ranks = 32;
    if (innermost_.members.size() <= 1 && innermost_calls_ <= most_ranks) return true;
    if (innermost_.members.size() > most_owners) return false;
    if (time_ > admitted_until_) {
      admitted_.clear();
      admitted_until_ = time_ + combinations_last;
    }
    if (admitted_.size() < most_combinations) admitted_.insert(combination_);
    return admitted_.contains(combination_);
  }

  StateId present_state() {
    if (!admits_combination()) return crowd_state;
    const auto [entry, added] = state_ids_.try_emplace(combination_, timeline_.keys_.size());
    if (!added) return entry->second;
    for (const PathId path : innermost_.members)
      timeline_.owners_.push_back(
          {path, static_cast<double>(usage_[path].innermost) / innermost_calls_});
    timeline_.first_owner_.push_back(timeline_.owners_.size());
    timeline_.keys_.push_back(combination_);
    return entry->second;
  }

  Timeline& timeline_;
  const Marks& marks_;
  RegionTree& tree_;
  const Options& options_;
  std::unordered_map<std::uint64_t, PathId> paths_;
  std::vector<Call> calls_;
  std::vector<std::uint32_t> free_;
  std::vector<std::vector<Stacked>> stacks_;
  /// Of calls that end together, the one that began later ends first.
  using End = std::tuple<Nanos, std::int64_t, std::uint32_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  std::int64_t order_ = 0;

  std::vector<Usage> usage_;
  Nanos time_ = Nanos::min();    ///< Of the latest change.
  std::vector<PathId> changed_;  ///< At that time.
  PathSet open_;
  PathSet innermost_;
  std::unordered_set<std::uint64_t> admitted_;
  Nanos admitted_until_ = Nanos::min();
  int innermost_calls_ = 0;
  std::uint64_t combination_ = 0;
  std::unordered_map<std::uint64_t, StateId> state_ids_{{0, 0}};
};

Timeline::Timeline(Marks& marks, RegionTree& tree, const Options& options) : tree_(tree) {
  sort_outer_first(marks.spans);
  starts_.reserve(2 * marks.spans.size() + 2);
  states_.reserve(2 * marks.spans.size() + 1);
  starts_.push_back(Nanos::min());
  states_.push_back(0);
  Builder builder(*this, marks, tree, options);
  for (const Span& span : marks.spans) builder.open(span);
  builder.close_until(Nanos::max());
  builder.settle();
  starts_.push_back(Nanos::max());
}

std::size_t Timeline::cell_at(Nanos time) const {
  return std::ranges::upper_bound(starts_, time) - starts_.begin() - 1;
}

std::optional<StateId> Timeline::only_state(Nanos from, Nanos to) const {
  const std::size_t cell = cell_at(from);
  return starts_[cell + 1] >= to && states_[cell] != crowd_state ? std::optional(states_[cell])
                                                                 : std::nullopt;
}

PathId Timeline::ended_within(StateId before, StateId after) const {
  if (before == crowd_state || owners(before).size() != 1 || owners(after).size() != 1) return 0;
  const PathId ended = owners(before).front().path;
  for (PathId path = ended; path != 0; path = tree_.nodes[path].parent) {
    if (tree_.nodes[path].parent == owners(after).front().path) return ended;
  }
  return 0;
}

void Timeline::open_paths(StateId state, std::vector<PathId>& paths) const {
  paths.clear();
  if (state == crowd_state) return;
  for (const Owner& owner : owners(state)) {
    for (PathId path = owner.path; path != 0; path = tree_.nodes[path].parent)
      paths.push_back(path);
  }
  if (owners(state).size() == 1) return;
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
}

}  // namespace joulemark::detail::inline regions_folder
