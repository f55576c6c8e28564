#include "functions/loads.h"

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

/// Where short calls take turns within each reading, all seem to have the same load. Samples of the
/// running threads tell them apart.
void correct_loads(const std::vector<RunningTime>& times, std::vector<Activity>& activities) {
  // The readings count for as much as this many seconds of watching, which is a sample or two.
  constexpr double trust = 0.01;
  constexpr float mostly_waiting = 0.25;
  struct Seen {
    double watched = 0;
    double running = 0;
  };
  std::unordered_map<StackId, Seen> seen;
  std::map<Nanos, Nanos> watches;
  double running = 0;
  for (const RunningTime& time : times) {
    watches[time.watched.begin] = time.watched.end;
    seen[time.stack].running += time.seconds;
    running += time.seconds;
  }
  if (running < 2 * trust) return;
  double worked = 0;
  for (const auto& [start, end] : watches) {
    for (auto next = ending_after(activities, start);
         next != activities.cend() && next->start < end; ++next) {
      const double length = seconds(std::min(next->end, end) - std::max(next->start, start));
      seen[next->stack].watched += length;
      worked += length * next->cpus;
    }
  }
  for (Activity& activity : activities) {
    const Seen& its = seen[activity.stack];
    // A thread that is seen as running may be waiting for a CPU, so the sum is that of the
    // readings.
    const auto cpus = static_cast<float>((its.running * worked / running + trust * activity.cpus) /
                                         (its.watched + trust));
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
