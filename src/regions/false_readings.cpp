#include "regions/false_readings.h"

#include <cmath>
#include <map>

namespace joulemark::detail {
namespace {

/// How some updates differ from the ones before them.
struct Unrest {
  int repeats = 0;
  int reversals = 0;

  explicit Unrest(std::span<const Update> updates) {
    double before = 0;
    for (std::size_t i = 1; i < updates.size(); ++i) {
      const double change = updates[i].watts - updates[i - 1].watts;
      if (change == 0) ++repeats;
      if (change * before < 0) ++reversals;
      before = change;
    }
  }
};

/// The runs of at least five updates with one value.
std::vector<std::span<const Update>> find_holds(std::span<const Update> updates) {
  std::vector<std::span<const Update>> holds;
  for (auto first = updates.begin(); first != updates.end();) {
    const auto end = std::find_if(first, updates.end(),
                                  [&](const Update& later) { return later.watts != first->watts; });
    if (end - first >= 5) holds.emplace_back(first, end);
    first = end;
  }
  return holds;
}

}  // namespace

Segments without_blips(std::span<const Segment> segments) {
  Segments result(segments.begin(), segments.end());
  std::size_t changes = 0;
  std::vector<std::size_t> blips;
  for (std::size_t i = 1; i + 1 < segments.size(); ++i) {
    if (segments[i].reading == segments[i - 1].reading) continue;
    ++changes;
    const bool brief =
        segments[i].length() + segments[i + 1].length() < 3 * segments[i - 1].length();
    if (brief && segments[i].reading != segments[i + 1].reading) blips.push_back(i);
  }
  if (3 * changes > segments.size() || 10 * blips.size() > changes) return result;
  for (const std::size_t i : blips) result[i].reading = result[i - 1].reading;
  return result;
}

void drop_frozen(std::vector<Update>& updates) {
  constexpr std::ptrdiff_t reach = 16;
  const std::span<const Update> all = updates;
  const auto holds = find_holds(all);
  // A value that is held twice is a level that the device returns to.
  std::map<double, int> times_held;
  for (const auto& hold : holds) ++times_held[hold.front().watts];
  std::vector<Update> kept;
  auto next = all.begin();
  for (const auto& hold : holds) {
    const Unrest before({hold.begin() - std::min(reach, hold.begin() - all.begin()), hold.begin()});
    const Unrest after({hold.end(), hold.end() + std::min(reach, all.end() - hold.end())});
    if (times_held[hold.front().watts] > 1 || std::max(before.repeats, after.repeats) > 2 ||
        before.reversals + after.reversals < 3)
      continue;
    kept.insert(kept.end(), next, hold.begin() + 1);
    next = std::min(hold.end(), all.end() - 1);
  }
  kept.insert(kept.end(), next, all.end());
  updates = std::move(kept);
}

void find_suspects(std::vector<Update>& updates, double jump) {
  const auto change = [&](std::size_t i) { return updates[i].watts - updates[i - 1].watts; };
  constexpr std::size_t longest_hold = 15;
  for (std::size_t i = 2; i < updates.size(); ++i) {
    const double size = std::abs(change(i));
    if (size < jump) continue;
    if (i + 2 < updates.size() &&
        std::abs(change(i - 1)) + std::abs(change(i) + change(i + 1)) + std::abs(change(i + 2)) <
            size)
      updates[i].suspicion = size;
    for (std::size_t held = i - 1; held > 0 && change(held) == 0 && i - held <= longest_hold;
         --held)
      updates[held].suspicion = size;
  }
}

}  // namespace joulemark::detail
