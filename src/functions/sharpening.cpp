#include "functions/sharpening.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

namespace joulemark::detail::inline functions_folder {
namespace {

constexpr double unknown = 1e6;  // As a variance, in square seconds.

using Call = std::span<Claim>;

double length_of(Call call) { return seconds(call.back().end - call.front().start); }
double variance_of(const Claim& claim) { return std::pow(claim.blur, 2) + 1e-18; }

std::vector<Call> calls_of(std::vector<Claim>& claims, const std::vector<StackId>& groups) {
  std::vector<Call> calls;
  for (std::size_t first = 0, next = 1; first < claims.size(); ++next) {
    if (next < claims.size() && claims[next].start == claims[next - 1].end &&
        groups[claims[next].stack] == groups[claims[first].stack])
      continue;
    calls.push_back(std::span(claims).subspan(first, next - first));
    first = next;
  }
  return calls;
}

/// The usual length of a group's calls.
class Habit {
 public:
  /// Most calls must have it, and it must be long beside the blur.
  explicit Habit(const std::vector<Call>& calls) {
    constexpr std::size_t least_calls = 10;
    std::vector<double> lengths;
    for (const Call call : calls) lengths.push_back(length_of(call));
    std::ranges::sort(lengths);
    mean_ = lengths[lengths.size() / 2];
    double sum = 0;
    double squares = 0;
    double noise = 0;
    double count = 0;
    for (const Call call : calls) {
      if (!fits(call)) continue;
      sum += length_of(call);
      squares += std::pow(length_of(call), 2);
      noise += 2 * variance_of(call.front());
      ++count;
    }
    if (count < least_calls || count < 0.8 * static_cast<double>(calls.size())) return;
    mean_ = sum / count;
    noise /= count;
    // Only scatter that the blur clearly does not explain is the calls' own.
    const double scatter = squares / count - mean_ * mean_ - noise * (1 + 2 / std::sqrt(count));
    if (mean_ * mean_ > 4 * noise) variance_ = std::max(scatter, 0.0) + noise / count;
  }

  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double variance(Call call) const { return fits(call) ? variance_ : unknown; }

 private:
  [[nodiscard]] bool fits(Call call) const {
    return std::abs(length_of(call) - mean_) < 6 * call.front().blur;
  }

  double mean_ = 0;
  double variance_ = unknown;
};

/// Its claims keep their parts of it.
void move_call(Call call, Nanos start, Nanos end) {
  const Nanos old_start = call.front().start;
  const double scale = seconds(end - start) / length_of(call);
  for (Claim& claim : call) {
    claim.start = start + nanos(Seconds(claim.start - old_start) * scale);
    claim.end = start + nanos(Seconds(claim.end - old_start) * scale);
  }
  call.back().end = end;
}

/// For calls that follow each other without a gap. The first start and the last end stay.
void smooth(std::span<const Call> calls, const std::vector<const Habit*>& habits) {
  struct Edge {
    double time = 0;  ///< Since the first.
    double variance = 0;
  };
  const Nanos origin = calls.front().front().start;
  std::vector<Edge> edges{{0, variance_of(calls.front().front())}};
  std::vector<Edge> expected;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const Edge guess =
        expected.emplace_back(Edge{edges.back().time + habits[index]->mean(),
                                   edges.back().variance + habits[index]->variance(calls[index])});
    const double noise = variance_of(calls[index].back());
    const double gain = guess.variance / (guess.variance + noise);
    edges.push_back({guess.time + gain * (seconds(calls[index].back().end - origin) - guess.time),
                     gain * noise});
  }
  Nanos end = calls.back().back().end;
  for (std::size_t index = calls.size(); index-- > 0;) {
    const double gain = edges[index].variance / expected[index].variance;
    edges[index].time += gain * (edges[index + 1].time - expected[index].time);
    edges[index].variance += gain * gain * (edges[index + 1].variance - expected[index].variance);
    const Nanos start =
        index == 0 ? origin : std::clamp(origin + nanos(Seconds(edges[index].time)), origin, end);
    move_call(calls[index], start, std::exchange(end, start));
    calls[index].front().blur = static_cast<float>(std::sqrt(std::max(edges[index].variance, 0.0)));
  }
}

}  // namespace

void sharpen(Claims& claims, const std::vector<StackId>& groups) {
  for (std::vector<Claim>& of_thread : claims) {
    // The ends of launched work err mostly one way, and averaging would only make them seem sure.
    if (!of_thread.empty() && of_thread.front().launched) continue;
    const std::vector<Call> calls = calls_of(of_thread, groups);
    std::map<StackId, std::vector<Call>> by_group;
    for (const Call call : calls) by_group[groups[call.front().stack]].push_back(call);
    std::map<StackId, Habit> habit_of;
    for (const auto& [group, alike] : by_group) habit_of.try_emplace(group, alike);
    std::vector<const Habit*> habits;
    for (std::size_t index = 0; index < calls.size(); ++index) {
      habits.push_back(&habit_of.at(groups[calls[index].front().stack]));
      if (index + 1 < calls.size() && calls[index + 1].front().start == calls[index].back().end)
        continue;
      if (habits.size() > 2)
        smooth(std::span(calls).subspan(index + 1 - habits.size(), habits.size()), habits);
      habits.clear();
    }
  }
}

}  // namespace joulemark::detail::inline functions_folder
