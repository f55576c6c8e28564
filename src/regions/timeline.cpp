#include "regions/timeline.h"

#include <algorithm>
#include <queue>
#include "joulemark/error.h"

namespace joulemark::detail::inline regions_folder {
namespace {

constexpr std::size_t most_owners = 20'000'000;

/// A well-mixed number for a path. Sums of these identify combinations of paths.
std::uint64_t fingerprint(PathId path) {
  std::uint64_t bits = (path + 1) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8'FEB8'6659'FD93;
  bits = (bits ^ (bits >> 32U)) * 0xD6E8'FEB8'6659'FD93;
  return bits ^ (bits >> 32U);
}

}  // namespace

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
  Builder(Timeline& timeline, const Marks& marks, RegionTree& tree)
      : timeline_(timeline), marks_(marks), tree_(tree), stacks_(marks.threads.size()) {}

  PathId open(const Span& span) {
    close_until(span.start);
    std::uint32_t parent = enclosing(span.track, span);
    if (parent == none) parent = enclosing(marks_.threads[span.track], span);
    const PathId path = path_of(parent == none ? 0 : calls_[parent].path, span.name);
    count(span, tree_.nodes[path]);
    if (span.end == span.start) return path;

    cut(span.start);
    if (path >= usage_.size()) usage_.resize(tree_.nodes.size());
    if (usage_[path].open++ == 0) usage_[path].since = span.start;
    if (parent != none && calls_[parent].children++ == 0) set_innermost(calls_[parent].path, false);
    set_innermost(path, true);

    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(calls_.size()));
      calls_.emplace_back();
    }
    const std::uint32_t call = free_.back();
    free_.pop_back();
    calls_[call] = {path, parent};
    stacks_[span.track].push_back({span.end, call});
    ends_.emplace(span.end, --order_, call);
    return path;
  }

  void close_until(Nanos time) {
    while (!ends_.empty() && std::get<0>(ends_.top()) <= time) {
      const auto [end, order, index] = ends_.top();
      ends_.pop();
      cut(end);
      const Call call = calls_[index];
      free_.push_back(index);
      set_innermost(call.path, false);
      if (call.parent != none && --calls_[call.parent].children == 0)
        set_innermost(calls_[call.parent].path, true);
      Usage& usage = usage_[call.path];
      if (--usage.open == 0) tree_.nodes[call.path].open += end - usage.since;
    }
  }

  /// Gives the last cell its state.
  void settle() {
    const auto [entry, added] =
        state_ids_.try_emplace(combination_, timeline_.first_owner_.size() - 1);
    timeline_.states_.back() = entry->second;
    if (!added) return;
    for (const PathId path : innermost_) {
      timeline_.owners_.push_back(
          {path, static_cast<double>(usage_[path].innermost) / innermost_calls_});
    }
    timeline_.first_owner_.push_back(timeline_.owners_.size());
    if (timeline_.owners_.size() > most_owners) {
      throw Error("too many differently named regions are open at once",
                  "Give concurrent calls of the same code one name");
    }
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Call {
    PathId path = 0;
    std::uint32_t parent = none;
    std::uint32_t children = 0;
  };
  struct Usage {
    std::uint32_t open = 0;
    std::uint32_t innermost = 0;
    std::size_t position = 0;  ///< In `innermost_`.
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

  void count(const Span& span, RegionTree::Node& node) const {
    if (!span.resumed) ++node.count;
    node.unfinished = node.unfinished || span.unfinished;
    for (std::uint32_t next = span.work; next != 0; next = marks_.work[next - 1].next) {
      node.work[marks_.names[marks_.work[next - 1].unit].name] += marks_.work[next - 1].amount;
    }
  }

  /// Starts a cell, unless one starts at that time already. Changes that follow apply to it.
  void cut(Nanos time) {
    if (time == timeline_.starts_.back()) return;
    settle();
    timeline_.starts_.push_back(time);
    timeline_.states_.emplace_back();
  }

  void set_innermost(PathId path, bool joins) {
    Usage& usage = usage_[path];
    combination_ += joins ? fingerprint(path) : 0 - fingerprint(path);
    innermost_calls_ += joins ? 1 : -1;
    if (joins && usage.innermost++ == 0) {
      usage.position = innermost_.size();
      innermost_.push_back(path);
    } else if (!joins && --usage.innermost == 0) {
      usage_[innermost_.back()].position = usage.position;
      innermost_[usage.position] = innermost_.back();
      innermost_.pop_back();
    }
  }

  Timeline& timeline_;
  const Marks& marks_;
  RegionTree& tree_;
  std::unordered_map<std::uint64_t, PathId> paths_;
  std::vector<Call> calls_;
  std::vector<std::uint32_t> free_;
  std::vector<std::vector<Stacked>> stacks_;
  /// Of calls that end together, the one that began later ends first.
  using End = std::tuple<Nanos, std::int64_t, std::uint32_t>;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends_;
  std::int64_t order_ = 0;

  std::vector<Usage> usage_;
  std::vector<PathId> innermost_;
  int innermost_calls_ = 0;
  std::uint64_t combination_ = 0;
  std::unordered_map<std::uint64_t, StateId> state_ids_{{0, 0}};
};

Timeline::Timeline(Marks marks, RegionTree& tree,
                   const std::function<void(const Span&, PathId)>& visit)
    : tree_(tree) {
  sort_outer_first(marks.spans);
  starts_.reserve(2 * marks.spans.size() + 2);
  states_.reserve(2 * marks.spans.size() + 1);
  starts_.push_back(Nanos::min());
  states_.push_back(0);
  Builder builder(*this, marks, tree);
  for (const Span& span : marks.spans) {
    const PathId path = builder.open(span);
    if (visit) visit(span, path);
  }
  builder.close_until(Nanos::max());
  builder.settle();
  starts_.push_back(Nanos::max());
}

std::size_t Timeline::cell_at(Nanos time) const {
  return std::ranges::upper_bound(starts_, time) - starts_.begin() - 1;
}

std::optional<StateId> Timeline::only_state(Nanos from, Nanos to) const {
  const std::size_t cell = cell_at(from);
  return starts_[cell + 1] >= to ? std::optional(states_[cell]) : std::nullopt;
}

PathId Timeline::ended_within(StateId before, StateId after) const {
  if (owners(before).size() != 1 || owners(after).size() != 1) return 0;
  const PathId ended = owners(before).front().path;
  for (PathId path = ended; path != 0; path = tree_.nodes[path].parent) {
    if (tree_.nodes[path].parent == owners(after).front().path) return ended;
  }
  return 0;
}

void Timeline::open_paths(StateId state, std::vector<PathId>& paths) const {
  paths.clear();
  for (const Owner& owner : owners(state)) {
    for (PathId path = owner.path; path != 0; path = tree_.nodes[path].parent)
      paths.push_back(path);
  }
  if (owners(state).size() == 1) return;
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
}

}  // namespace joulemark::detail::inline regions_folder
