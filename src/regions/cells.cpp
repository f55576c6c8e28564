#include "regions/cells.h"

#include <unordered_map>
#include <utility>

#include "base/quantile.h"

namespace joulemark::detail::inline regions_folder {
namespace {

/// In updates of the sensor.
constexpr double lasting_cell = 5;
constexpr double shortest_break = 6;

}  // namespace

Cells::Cells(const Timeline& timeline, Nanos origin, Interval stretch, double period) {
  std::vector<StateId> states;
  Nanos time = nanos(Seconds(stretch.start));
  edges.push_back(seconds(time));
  std::size_t cursor = 0;
  timeline.walk(origin + time, origin + nanos(Seconds(stretch.end)), cursor,
                [&](StateId state, Nanos length) {
                  states.push_back(state);
                  edges.push_back(seconds(time += length));
                });
  assign_roles(timeline, states, period);
  find_turns(timeline, period);
  split_by_episode();
}

const Cells::Role& Cells::commonest() const {
  return *std::ranges::max_element(roles, {}, &Role::count);
}

void Cells::assign_roles(const Timeline& timeline, const std::vector<StateId>& states,
                         double period) {
  std::map<std::tuple<StateId, PathId, bool>, std::uint32_t> numbers;
  // For each role, the one that followed it last. In a loop that saves the search.
  struct Successor {
    StateId state = UINT32_MAX;
    std::uint32_t role = 0;
  };
  std::vector<Successor> successors;
  role_of.reserve(states.size());
  for (std::size_t cell = 0; cell < states.size(); ++cell) {
    const StateId state = states[cell];
    const bool lasting = interval(cell).length() > lasting_cell * period;
    Successor next = cell > 0 ? successors[role_of.back()] : Successor{};
    if (next.state != state || roles[next.role].lasting != lasting) {
      const PathId after = cell > 0 ? timeline.ended_within(states[cell - 1], state) : 0;
      const auto [entry, added] = numbers.try_emplace({state, after, lasting}, roles.size());
      if (added)
        roles.push_back(
            {.state = state, .after = after, .lasting = lasting, .key = timeline.key(state)});
      successors.resize(roles.size());
      next = {state, entry->second};
      if (cell > 0) successors[role_of.back()] = next;
    }
    role_of.push_back(next.role);
  }
}

void Cells::find_turns(const Timeline& timeline, double period) {
  // Where several regions are open at once, none counts as recurring.
  std::unordered_map<PathId, std::vector<std::uint32_t>> by_path;
  std::vector<std::vector<std::uint32_t>*> lists;
  for (const Role& entry : roles) {
    const auto owners = timeline.owners(entry.state);
    lists.push_back(&by_path[owners.size() == 1 ? owners.front().path : 0]);
  }
  for (std::uint32_t cell = 0; cell < size(); ++cell) lists[role_of[cell]]->push_back(cell);
  by_path.erase(0);
  by_path.erase(crowd_path);
  std::vector<double> pauses;
  for (const auto& [path, list] : by_path) {
    if (list.size() < 3) continue;
    const auto pause_before = [&](std::size_t i) {
      return edges[list[i]] - edges[list[i - 1] + 1];
    };
    pauses.clear();
    for (std::size_t i = 1; i < list.size(); i += 1 + list.size() / 64)
      pauses.push_back(pause_before(i));
    const double longest = std::max(shortest_break * period, 5 * quantile(pauses, 0.7));
    for (std::size_t first = 0, i = 1; i <= list.size(); ++i) {
      if (i < list.size() && pause_before(i) <= longest) continue;
      // A spell that comes this close to the stretch's edge may go on beyond it.
      for (const std::uint32_t cell : {list[first], list[i - 1] + 1}) {
        if (i - first >= 3 && edges[cell] > edges.front() + shortest_break * period &&
            edges[cell] < edges.back() - shortest_break * period)
          turns.push_back(cell);
      }
      first = i;
    }
  }
  std::ranges::sort(turns);
  turns.erase(std::ranges::unique(turns).begin(), turns.end());
}

void Cells::split_by_episode() {
  const std::vector<Role> whole = std::exchange(roles, {});
  std::vector<std::uint32_t> latest(whole.size(), UINT32_MAX);
  std::uint32_t episode = 0;
  for (std::size_t cell = 0; cell < size(); ++cell) {
    if (episode < turns.size() && turns[episode] == cell) ++episode;
    std::uint32_t& number = latest[role_of[cell]];
    if (number == UINT32_MAX || roles[number].episode != episode) {
      number = static_cast<std::uint32_t>(roles.size());
      const Role& source = whole[role_of[cell]];
      roles.emplace_back(source).episode = episode;
    }
    role_of[cell] = number;
    const double length = interval(cell).length();
    if (roles[number].count++ == 0) roles[number].span.start = edges[cell];
    roles[number].span.end = edges[cell + 1];
    roles[number].seconds += length;
    roles[number].squares += length * length;
  }
}

}  // namespace joulemark::detail::inline regions_folder
