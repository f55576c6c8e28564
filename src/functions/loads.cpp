#include "functions/loads.h"

#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

namespace joulemark::detail::inline functions_folder {
namespace {

/// A stay this long spans enough readings of CPU time to have a load of its own.
constexpr Nanos long_stay = 100ms;

/// A reading of CPU time may span several stays, of which only some were running. The load of each
/// stack is what explains all readings best, as found by expectation-maximization.
void add_loads(const std::vector<CpuTime>& times, std::vector<Activity>& activities) {
  if (times.empty()) return;
  constexpr int rounds = 200;
  struct Load {
    double seconds = 0;
    double cpus = 1;
    double given = 0;
  };
  std::vector<Load> loads;
  std::vector<std::size_t> load_of;
  std::unordered_map<StackId, std::size_t> of_short_stays;
  for (const Activity& activity : activities) {
    const Nanos length = activity.end - activity.start;
    load_of.push_back(length >= long_stay
                          ? loads.size()
                          : of_short_stays.try_emplace(activity.stack, loads.size()).first->second);
    if (load_of.back() == loads.size()) loads.emplace_back();
    loads[load_of.back()].seconds += seconds(length);
  }
  std::vector<std::pair<std::size_t, double>>
      overlaps;  // A load, and its seconds within a reading.
  std::vector<std::size_t> ends;
  for (const CpuTime& time : times) {
    for (auto next = ending_after(activities, time.start);
         next != activities.cend() && next->start < time.end; ++next)
      overlaps.emplace_back(
          load_of[next - activities.cbegin()],
          seconds(std::min(next->end, time.end) - std::max(next->start, time.start)));
    ends.push_back(overlaps.size());
  }
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t time = 0, first = 0; time < times.size(); first = ends[time++]) {
      double expected = 1e-12;
      for (std::size_t at = first; at < ends[time]; ++at)
        expected += loads[overlaps[at].first].cpus * overlaps[at].second;
      for (std::size_t at = first; at < ends[time]; ++at) {
        Load& load = loads[overlaps[at].first];
        load.given += times[time].seconds * load.cpus * overlaps[at].second / expected;
      }
    }
    for (Load& load : loads) load.cpus = std::exchange(load.given, 0) / load.seconds;
  }
  for (std::size_t index = 0; index < activities.size(); ++index)
    activities[index].cpus += static_cast<float>(loads[load_of[index]].cpus);
}

/// What is known of one stack while the running ones were sampled, in seconds.
struct Watched {
  static constexpr double sample = 0.005;

  double length = 0;
  double by_readings = 0;  ///< These two are its CPU time.
  double by_samples = 0;

  /// Whether they differ by more than the chance of sampling explains.
  [[nodiscard]] bool disagree() const {
    return std::abs(by_samples - by_readings) > 2 * std::sqrt(sample * (by_readings + sample));
  }
};

/// Where short calls take turns within each reading, all seem to have the same load. Samples of the
/// running threads tell them apart.
void correct_loads(const std::vector<RunningTime>& times, std::vector<Activity>& activities) {
  constexpr float mostly_waiting = 0.25;
  std::map<Nanos, Nanos> watches;
  double running = 0;
  for (const RunningTime& time : times) {
    watches[time.watched.begin] = time.watched.end;
    running += time.seconds;
  }
  if (running < 4 * Watched::sample) return;
  std::unordered_map<StackId, Watched> stacks;
  double worked = 0;
  for (const auto& [start, end] : watches) {
    for (auto next = ending_after(activities, start);
         next != activities.cend() && next->start < end; ++next) {
      const double length = seconds(std::min(next->end, end) - std::max(next->start, start));
      stacks[next->stack].length += length;
      stacks[next->stack].by_readings += length * next->cpus;
      worked += length * next->cpus;
    }
  }
  // A thread that is seen as running may be waiting for a CPU, so the sum is that of the readings.
  for (const RunningTime& time : times)
    stacks[time.stack].by_samples += time.seconds * worked / running;
  for (Activity& activity : activities) {
    const Watched& stack = stacks[activity.stack];
    if (!stack.disagree()) continue;
    const auto cpus = static_cast<float>((stack.by_samples + Watched::sample * activity.cpus) /
                                         (stack.length + Watched::sample));
    if (activity.end - activity.start < long_stay) {
      activity.cpus = cpus;
    } else if (activity.cpus < mostly_waiting) {
      activity.cpus = std::min(activity.cpus, cpus);  // It may hide bursts that no sample saw.
    }
  }
}

}  // namespace

void find_loads(const SampledThread& thread, const std::vector<CpuTime>& helpers,
                std::vector<Activity>& activities) {
  add_loads(thread.cpu_times, activities);
  correct_loads(thread.running_times, activities);
  add_loads(helpers, activities);
}

}  // namespace joulemark::detail::inline functions_folder
