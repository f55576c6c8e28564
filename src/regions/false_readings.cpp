#include "regions/false_readings.h"

#include <cmath>
#include <set>
#include <utility>

namespace joulemark::detail::inline regions_folder {
namespace {

using Hold = std::span<const Update>;

/// The runs of one value that are too long for chance, given how the other updates differ.
std::vector<Hold> unlikely_holds(std::span<const Update> updates) {
  std::vector<Hold> holds;
  double others = 2;
  double repeats = 1;
  for (auto first = updates.begin(); first != updates.end();) {
    const auto end = std::find_if(first, updates.end(),
                                  [&](const Update& later) { return later.watts != first->watts; });
    const Hold hold(std::exchange(first, end), end);
    if (hold.size() >= 4) holds.push_back(hold);
    if (hold.size() >= 10) continue;
    others += static_cast<double>(hold.size());
    repeats += static_cast<double>(hold.size() - 1);
  }
  std::erase_if(holds, [&](Hold hold) {
    return others * std::pow(repeats / others, hold.size() - 1) > 0.01;
  });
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

bool shows_noise(std::span<const Update> updates) {
  int in_a_row = 0;
  int reversals = 0;
  for (std::size_t i = 2; i < updates.size(); ++i) {
    const double change = updates[i].watts - updates[i - 1].watts;
    const bool slight = change != 0 && std::abs(change) < 0.03 * updates[i].watts;
    in_a_row = slight ? in_a_row + 1 : 0;
    const bool reverses = change * (updates[i - 1].watts - updates[i - 2].watts) < 0;
    reversals = slight ? reversals + static_cast<int>(reverses) : 0;
    if (in_a_row >= 10 && reversals >= 5) return true;
  }
  return false;
}

std::size_t drop_frozen(std::vector<Update>& updates, bool noisy) {
  const std::span<const Update> all = updates;
  const std::vector<Hold> holds = unlikely_holds(all);
  std::set<double> values;
  std::size_t held = 0;
  for (const Hold hold : holds) {
    values.insert(hold.front().watts);
    held += hold.size();
  }
  // A sensor without noise stands still much of the time, or at one value again and again.
  if (holds.empty() || values.size() < holds.size() || (!noisy && 2 * held > all.size())) return 0;
  std::vector<Update> kept;
  auto next = all.begin();
  for (const Hold hold : holds) {
    if (!noisy && hold.begin() == all.begin()) continue;
    kept.insert(kept.end(), next, hold.begin() + 1);
    next = std::min(hold.end(), all.end() - 1);
  }
  kept.insert(kept.end(), next, all.end());
  const std::size_t dropped = all.size() - kept.size();
  updates = std::move(kept);
  return dropped;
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

}  // namespace joulemark::detail::inline regions_folder
